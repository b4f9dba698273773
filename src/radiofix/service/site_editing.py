"""Saving an edited site into the TOML file that its owner wrote."""

import shutil
import tomllib
from collections.abc import MutableMapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Table

from radiofix.core.errors import InputError
from radiofix.core.site import METRES_PER_UNIT, Site
from radiofix.formats.delimited import as_utf8
from radiofix.formats.output import whole_file
from radiofix.formats.site_file import read_site

Fields = dict[str, Any]
_LISTS = ("floors", "anchors", "zones")
_DEFAULTS = Site().model_dump(mode="json")


def save_site(path: Path, site: Site) -> None:
    """Write what differs between `site` and the file, after copying it to `NAME.toml.N.bak`.

    The file keeps its comments, its units, its devices and the text of every unchanged value.
    """
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{path.name} is not a TOML file, so the site cannot be saved in it. "
            f"Make one with: radiofix convert {path.name} -o site.toml"
        )
    old, new = _editable(read_site(path)), _editable(site)
    if old == new:
        return
    original = path.read_bytes()
    document = tomlkit.parse(as_utf8(original).decode())
    unit_m = METRES_PER_UNIT[document.get("units", "m")]
    _update_table(document, old, new, unit_m)
    text = tomlkit.dumps(document)
    tomllib.loads(text)  # Never replace the file with one that cannot be read.
    _back_up(path, original)
    with whole_file(path) as file:
        file.write(text.encode())


def _editable(site: Site) -> Fields:
    return site.model_dump(mode="json", exclude={"devices", "units"})


def _back_up(path: Path, content: bytes) -> None:
    for number in count(1):
        backup = path.with_name(f"{path.name}.{number}.bak")
        try:
            with backup.open("xb") as file:
                shutil.copymode(path, backup)  # Before writing: devices may hold secrets.
                file.write(content)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot write {backup}: {error.strerror}.") from None
        return


def _update_table(table: MutableMapping[str, Any], old: Fields, new: Fields, unit_m: float) -> None:
    for key, value in new.items():
        if value == old.get(key):
            continue
        if value in (None, [], _DEFAULTS.get(key)):
            _remove(table, key)
        elif key in _LISTS:
            table[key] = _updated_parts(table.get(key, tomlkit.aot()), old[key], value, unit_m)
        elif isinstance(value, dict):
            _update_table(
                table.setdefault(key, tomlkit.inline_table()), old.get(key) or {}, value, unit_m
            )
        elif isinstance(value, list) and key in table:
            _update_array(table[key], old[key], value, unit_m)
        else:
            table[key] = value if key == "north" else _in_units(value, unit_m)


def _remove(table: Any, key: str) -> None:
    parts = table.get(key)
    if isinstance(parts, AoT):
        # The comments after the last table introduce whatever follows it.
        body = table.body
        place = next(i for i, (_, item) in enumerate(body) if item is parts)
        del table[key]
        body[place] = (None, tomlkit.ws(_cut_tail(parts[-1])))
    else:
        table.pop(key, None)


def _updated_parts(parts: Any, old: list[Fields], new: list[Fields], unit_m: float) -> Any:
    """Update floors, anchors or zones, which are told apart by id."""
    known = {fields["id"]: (part, fields) for part, fields in zip(parts, old, strict=True)}
    updated = []
    for fields in new:
        blank = tomlkit.table() if isinstance(parts, AoT) else tomlkit.inline_table()
        part, before = known.get(fields["id"], (blank, {}))
        _update_table(part, before, fields, unit_m)
        updated.append(part)
    if not isinstance(parts, AoT):
        _replace_items(parts, updated)
        return parts
    _keep_headings(parts, updated)
    return AoT(updated, parsed=True)


def _keep_headings(parts: AoT, updated: list[Table]) -> None:
    """Keep the comments between tables in place; tomlkit files them under the table above."""
    kept = {id(part) for part in updated}
    heading = ""
    for part in parts:
        if id(part) in kept:
            part.trivia.indent = heading + part.trivia.indent
            heading = ""
        else:
            heading = heading if heading.strip() else ""
        heading += _cut_tail(part)
    existing = {id(part) for part in parts}
    for part in updated:
        if id(part) not in existing:
            part.trivia.indent = "\n"
    updated[-1].value.body.append((None, tomlkit.ws(heading)))


def _cut_tail(table: Table) -> str:
    """Remove and return the comments and blank lines after a table's last value."""
    body, tail = table.value.body, ""
    while body and body[-1][0] is None and body[-1][1].as_string():
        tail = body.pop()[1].as_string() + tail
    return tail


def _update_array(array: Any, old: list[Any], new: list[Any], unit_m: float) -> None:
    """Update numbers, points or shapes, keeping the text of those that stay."""
    if len(old) == len(new):
        for i, (before, value) in enumerate(zip(old, new, strict=True)):
            if isinstance(value, list):
                _update_array(array[i], before, value, unit_m)
            elif value != before:
                array[i] = _in_units(value, unit_m)
        return
    unused = list(zip(old, array, strict=True))
    items = []
    for value in new:
        found = next((i for i, (before, _) in enumerate(unused) if before == value), None)
        items.append(_in_units(value, unit_m) if found is None else unused.pop(found)[1])
    _replace_items(array, items)


def _replace_items(array: Any, items: list[Any]) -> None:
    """Delete and insert one by one, so that the items that stay keep their comments."""
    kept = {id(item) for item in items}
    for i in reversed(range(len(array))):
        if id(array[i]) not in kept:
            del array[i]
    for i, item in enumerate(items):
        if i == len(array) or array[i] is not item:
            array.insert(i, item)
    while len(array) > len(items):
        del array[len(array) - 1]


def _in_units(value: Any, unit_m: float) -> Any:
    if isinstance(value, list):
        return [_in_units(item, unit_m) for item in value]
    if not isinstance(value, float):
        return value
    length = round(value / unit_m, 6)
    return int(length) if length.is_integer() else length
