"""Changing a site file's text, while keeping its comments, units, devices and spelling."""

import re
import tomllib
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import tomlkit

from radiofix.service.site_editing.merge import LISTS, WAS, Fields, editable, origins, shape_origins
from radiofix.site.schema import Site, metres_in

_DEFAULTS = editable(Site())
_HEADER = re.compile(r"""^[ \t]*\[(\[?)[ \t]*["']?([a-z]+)["'.\w \t]*\]\]?[ \t]*(?:#.*)?$""", re.M)


@dataclass(slots=True)
class _Section:
    """A table, with the comments that touch it. tomlkit would file them under the table above."""

    kind: str
    text: str
    gap: str = "\n"  # The blank lines before it, and the comments between those.


def edited(text: str, old: Fields, new: Fields) -> str:
    """Return the text of the site `old`, changed to that of `new`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    top, *sections, end = _sections(text.replace("\r\n", "\n"))
    document = tomlkit.parse(top.text)
    unit_m = metres_in(document.get("units", "m")) or 1.0
    in_tables = [kind for kind in LISTS if kind not in document]
    _update_table(document, old, {k: v for k, v in new.items() if k not in in_tables}, unit_m)
    top.text = tomlkit.dumps(document)
    for kind in in_tables:
        sections = _updated_sections(sections, kind, old[kind], new[kind], unit_m)
    whole = "".join(section.gap + section.text for section in (top, *sections, end))
    return whole.lstrip("\n").replace("\n", newline)


def _sections(text: str) -> list[_Section]:
    """Return what stands before the first table, each part, and what stands after the last."""
    text += "" if text.endswith("\n") or not text else "\n"
    headers = [*_headers(text)]
    bounds = [0, *(header.start() for header in headers), len(text)]
    sections, gap, heading = list[_Section](), "", ""
    for header, (start, end) in zip([None, *headers], pairwise(bounds), strict=True):
        own, *before_next = _split_tail(text[start:end], is_last=end == len(text))
        kind = header[2] if header else ""
        owner = next((section for section in reversed(sections) if section.kind == kind), None)
        if header and not header[1] and owner:  # Such as [floors.image].
            owner.text += gap + heading + own
        else:
            sections.append(_Section(kind, heading + own, gap))
        gap, heading = before_next
    return [*sections, _Section("", heading, gap)]


def _headers(text: str) -> Iterator[re.Match[str]]:
    """Yield the tables' headers, and not the lines in a long string that look like them."""
    start = 0
    for header in _HEADER.finditer(text):
        try:
            tomllib.loads(text[start : header.start()])
        except tomllib.TOMLDecodeError:
            continue
        start = header.start()
        yield header


def _split_tail(text: str, *, is_last: bool) -> tuple[str, str, str]:
    """Return a table with the comments just below it, a gap, and the next table's comments."""
    lines = [f"{line}\n" for line in text.split("\n")[:-1]]
    tail = len(lines)
    while tail and lines[tail - 1].lstrip()[:1] in ("", "#"):
        tail -= 1
    blanks = [i for i in range(tail, len(lines)) if not lines[i].strip()]
    first, last = (blanks[0], blanks[-1] + 1) if blanks else (len(lines) if is_last else tail,) * 2
    return "".join(lines[:first]), "".join(lines[first:last]), "".join(lines[last:])


def _updated_sections(
    sections: list[_Section], kind: str, old: list[Fields], new: list[Fields], unit_m: float
) -> list[_Section]:
    """Parts that stay fill the places that they had, and a new one follows the one before it."""
    places = [i for i, section in enumerate(sections) if section.kind == kind]
    found = origins(old, new)
    kept = sorted(places[i] for i in found if i is not None)
    earlier = (
        i for i, section in enumerate(sections) if section.kind in LISTS[: LISTS.index(kind)]
    )
    at = kept[0] if kept else max(earlier, default=-1) + 1
    slots: list[list[_Section]] = [[section] for section in sections] + [[]]
    for place in {*places} - {*kept}:
        gap = sections[place].gap
        slots[place] = [_Section("", gap.rstrip() + "\n", "")] if gap.strip() else []
    leading, free = list[_Section](), iter(kept)
    slot, is_mixed = leading, bool(kept) and places[-1] - places[0] >= len(places)
    for j, (i, fields) in enumerate(zip(found, new, strict=True)):
        if i is None:
            if is_mixed and {*found[j:]} == {None}:  # It belongs under none of the file's headings.
                slot = slots[
                    max(at for at, section in enumerate(sections) if section.kind in LISTS)
                ]
            slot.append(_Section(kind, _updated_text(f"[[{kind}]]\n", kind, {}, fields, unit_m)))
        else:
            text = _updated_text(sections[places[i]].text, kind, old[i], fields, unit_m)
            place = next(free)
            slot = slots[place] = [_Section(kind, text, sections[place].gap)]
    slots[at][:0] = leading
    return [section for slot in slots for section in slot]


def _updated_text(text: str, kind: str, old: Fields, new: Fields, unit_m: float) -> str:
    if all(value == old.get(key) for key, value in new.items() if key != WAS):
        return text
    document: Any = tomlkit.parse(text)
    _update_table(document[kind][0], old, new, unit_m)
    return tomlkit.dumps(document)


def _update_table(table: MutableMapping[str, Any], old: Fields, new: Fields, unit_m: float) -> None:
    for key, value in new.items():
        if key == WAS or value == old.get(key):
            continue
        if key in LISTS:
            _update_inline_parts(table[key], old[key], value, unit_m)
        elif value in (None, [], _DEFAULTS.get(key)):
            table.pop(key, None)
        elif isinstance(value, dict):
            inner = table.setdefault(key, tomlkit.inline_table())
            _update_table(inner, old.get(key) or {}, value, unit_m)
        elif isinstance(value, list) and key in table:
            _update_array(table[key], old[key], value, unit_m)
        else:
            table[key] = value if key == "north" else _in_units(value, unit_m)


def _update_inline_parts(array: Any, old: list[Fields], new: list[Fields], unit_m: float) -> None:
    found = origins(old, new)
    parts = [tomlkit.inline_table() if i is None else array[i] for i in found]
    for i, part, fields in zip(found, parts, new, strict=True):
        _update_table(part, {} if i is None else old[i], fields, unit_m)
    _replace_items(array, parts)


def _update_array(array: Any, old: list[Any], new: list[Any], unit_m: float) -> None:
    """Update numbers, points or shapes, keeping the text of those that stay."""
    if not isinstance(new[0], list):
        for at, (before, value) in enumerate(zip(old, new, strict=True)):
            if value != before:
                array[at] = _in_units(value, unit_m)
        return
    items = []
    for i, value in zip(shape_origins(old, new), new, strict=True):
        if i is not None:
            _update_array(array[i], old[i], value, unit_m)
        items.append(_in_units(value, unit_m) if i is None else array[i])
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
