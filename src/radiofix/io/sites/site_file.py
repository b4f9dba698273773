"""The site, from a TOML file or a table of anchors."""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from radiofix.errors import InputError, log, suggestion
from radiofix.io.files import File, Source, as_utf8
from radiofix.io.formats import ESPRESENSE, GEOJSON, Format, Input, read_table, tables_of
from radiofix.io.sites import espresense, geojson
from radiofix.io.tables.columns import Schema
from radiofix.io.tables.table import Table
from radiofix.site.mistakes import total_rows
from radiofix.site.schema import Anchor, Device, Floor, PlanImage, Site, Zone

_PLACED = ("id", "x", "y")
ANCHORS = Schema("anchors", _PLACED, ("z", "floor"), (_PLACED, (*_PLACED, "z")), nameable=False)
MAX_SITE_BYTES = 32 << 20
_SLIPS = {
    r"^\s*```": "Remove the lines of backticks.",
    r"[\u201c-\u201e\u2018\u2019]": "Use straight quotes.",
    r"[\u2212\u2013]\d": "Use a plain minus sign.",
    r"\\": "Write / in a path, not a backslash.",
    r"^\s*(?:id|name|floor|units|timezone)\s*=\s*[^\s\"']": "Put the text in quotes.",
    r"=\s*-?\d+,\d": "Use a point for decimals.",
    r"=\s*-?\.\d": "Write a zero before the point.",
    r"=\s*-?[\d.]+\s*[a-z]": "Leave out the unit, and set `units` at the top of the file.",
    r"^\s*\w+\s*:": "Write = after a name, not a colon.",
}
_SETTINGS = ("units", "timezone", "device_height", "north")
_PARTS: dict[object, type[BaseModel]] = {
    "floors": Floor,
    "image": PlanImage,
    "anchors": Anchor,
    "zones": Zone,
    "devices": Device,
}


def read_site(source: Site | Source, *, columns: Mapping[str, str] | None = None) -> Site:
    """Read a TOML site file, an ESPresense config, a GeoJSON plan, or a table of anchors."""
    if isinstance(source, Site):
        return source
    schema = ANCHORS.naming(columns or {})
    if not isinstance(source, str | PathLike):
        return _from_anchors(read_table(source, schema))
    with Input.of(source).opened(schema.kind) as (file, found):
        if found.read:
            return _from_anchors(*tables_of(found.parts(file, schema)))
        return _from_text(file, found)


def _from_text(file: File, found: Format) -> Site:
    if len(file.whole()) > MAX_SITE_BYTES:
        raise InputError(
            f"{file.name} is larger than {MAX_SITE_BYTES >> 20} MiB, the limit for a site."
        )
    text = site_text(file.content)
    if found is GEOJSON:
        return validated_site(geojson.site_fields(text, file.path), file.name)
    if found is ESPRESENSE:
        return validated_site(espresense.site_fields(text, file.name), file.name)
    return site_from_toml(text, file.name)


def site_text(content: bytes) -> str:
    """Text that was copied from a web page has no-break spaces, which neither format takes."""
    return as_utf8(content).decode().replace("\N{NO-BREAK SPACE}", " ")


@lru_cache(maxsize=4)  # A script names one site in call after call, and TOML is slow to parse.
def site_from_toml(text: str, name: str) -> Site:
    try:
        return validated_site(tomllib.loads(text, parse_float=str), name)  # Id 1.10 is not 1.1.
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.{_slip(text, error)}") from None


def _slip(text: str, error: Exception) -> str:
    """Return what the line's mistake looks like. The line itself may hold a secret."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    return next((f" {advice}" for slip, advice in _SLIPS.items() if re.search(slip, line)), "")


def site_as_toml(site: Site) -> str:
    import tomlkit

    return tomlkit.dumps(site.model_dump(mode="json", exclude_defaults=True))


def validated_site(fields: Any, name: str) -> Site:
    try:
        return Site.model_validate(fields)
    except ValidationError as failure:
        # A misspelt field is also a missing one; the misspelling is the cause.
        error = min(failure.errors(), key=lambda found: found["type"] != "extra_forbidden")
    if error["type"] == "extra_forbidden" and error["loc"][-1] in _SETTINGS:
        problem = "this is a setting of the whole site. Move it above the first [[table]]."
    elif error["type"] == "tuple_type" and len(error["loc"]) == 1:
        problem = f"these are a list. Start each with [[{error['loc'][0]}]], in double brackets."
    elif error["type"] == "extra_forbidden":
        *within, field = error["loc"]
        part = next((_PARTS[step] for step in reversed(within) if step in _PARTS), Site)
        problem = "there is no such field." + suggestion(str(field), part.model_fields)
    elif error["type"] == "missing":
        problem = "this is required."
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    elif error["loc"][:1] == ("devices",):
        problem = f"{error['msg']}."
    else:
        problem = f"{error['msg']}; found {repr(error['input'])[:60]}."
    where = ", ".join([name, *_steps_to(error["loc"], fields)])
    raise InputError(f"{where}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")


def _steps_to(location: tuple[int | str, ...], fields: Any) -> list[str]:
    """Spell out where a field is: "anchors 'door'", "x". A device's id may be a secret key."""
    steps: list[str] = []
    for key in location:
        try:
            fields = fields[key]
        except (LookupError, TypeError):
            fields = None
        if isinstance(key, str):
            steps.append(key)
        elif isinstance(fields, dict) and "id" in fields and steps[0] != "devices":
            steps[-1] += f" {fields['id']!r}"
        else:
            steps[-1] += f" #{key + 1}"
    return steps


def _from_anchors(table: Table) -> Site:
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
    site = validated_site({"anchors": anchors}, table.name)
    for total in total_rows(site.anchors):
        log.warning(f"{table.name}: {total.message}")
    return site
