"""The site, from a TOML file or a table of anchors."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from radiofix.core.errors import InputError, suggestion
from radiofix.core.site import Anchor, Device, Floor, Site, Zone
from radiofix.formats.columns import Schema
from radiofix.formats.sources import FilePath, Source, read_bytes, read_table

ANCHORS = Schema("anchors", ("id", "x", "y"), ("z", "floor"))
_FIELDS = {name for part in (Site, Floor, Anchor, Zone, Device) for name in part.model_fields}


def read_site(source: Site | Source) -> Site:
    """Read a TOML site file, or a table of anchors: `id, x, y`, and optionally `z` and `floor`."""
    if isinstance(source, Site):
        return source
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".toml":
        return _from_toml(source)
    return _from_anchors(source)


def site_as_toml(site: Site) -> str:
    import tomlkit

    return tomlkit.dumps(site.model_dump(mode="json", exclude_defaults=True))


def validated_site(fields: Any, name: str) -> Site:
    try:
        return Site.model_validate(fields)
    except ValidationError as failure:
        # A misspelt field is also a missing one; the misspelling is the cause.
        error = min(failure.errors(), key=lambda found: found["type"] != "extra_forbidden")
    if error["type"] == "extra_forbidden":
        problem = "there is no such field." + suggestion(str(error["loc"][-1]), _FIELDS)
    elif error["type"] == "missing":
        problem = "this is required."
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    else:
        problem = f"{error['msg']}; found {repr(error['input'])[:60]}."
    raise InputError(f"{', '.join([name, *_steps_to(error['loc'], fields)])}: {problem}")


def _steps_to(location: tuple[int | str, ...], fields: Any) -> list[str]:
    """Spell out where a field is: "anchors 'door'", "x"."""
    steps: list[str] = []
    for key in location:
        try:
            fields = fields[key]
        except (LookupError, TypeError):
            fields = None
        if isinstance(key, str):
            steps.append(key)
        elif isinstance(fields, dict) and "id" in fields:
            steps[-1] += f" {fields['id']!r}"
        else:
            steps[-1] += f" #{key + 1}"
    return steps


def _from_toml(path: FilePath) -> Site:
    try:
        fields = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    return validated_site(fields, str(path))


def _from_anchors(source: Source) -> Site:
    table = read_table(source, ANCHORS)
    if not len(table):
        raise InputError(f"{table.name} lists no anchors.")
    ids = table.labels("id")
    repeated = np.ones(len(table), bool)
    repeated[np.unique(ids.codes, return_index=True)[1]] = False
    table.refuse(repeated, "id", "which an earlier anchor has too.")
    anchors = [
        {"id": ids.names[code], "x": x, "y": y}
        for code, (x, y) in zip(ids.codes, table.points(required=True).tolist(), strict=True)
    ]
    if "z" in table:
        for anchor, z in zip(anchors, table.metres("z", required=False).tolist(), strict=True):
            anchor["z"] = None if np.isnan(z) else z
    if "floor" in table:
        floors = table.labels("floor", required=False)
        for anchor, code in zip(anchors, floors.codes, strict=True):
            anchor["floor"] = floors.names[code] if code >= 0 else None
    return validated_site({"anchors": anchors}, table.name)
