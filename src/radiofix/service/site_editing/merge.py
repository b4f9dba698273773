"""A three-way merge of sites: a draft and the file, against the site that the draft began as."""

from collections.abc import Callable, Hashable, Mapping
from difflib import SequenceMatcher
from typing import Any, Literal

from radiofix.site.schema import Site

Fields = dict[str, Any]
Side = Literal["draft", "file"]
LISTS = ("floors", "anchors", "zones")
WAS = "was"  # In a part: its id in the site before, or None if it is new.
_SHAPES = ("obstacles", "walls", "stairs")


def editable(site: Site) -> Fields:
    """The site without its devices, whose ids may be secret."""
    return site.model_dump(mode="json", exclude={"devices"})


def origins(before: list[Fields], after: list[Fields]) -> list[int | None]:
    """Return which earlier part each is: by its `was`, else by its id, else by its place."""
    found: list[int | None] = [None] * len(after)
    left = dict(enumerate(before))

    def pair(old: Callable[[Fields], object], new: Callable[[Fields], object]) -> None:
        index = {old(part): i for i, part in reversed(left.items())}
        for j, part in enumerate(after):
            if found[j] is None and (i := index.pop(new(part), None)) is not None:
                found[j] = i
                del left[i]

    def place(part: Fields) -> str:
        return repr(part.get("outline") or (part["x"], part["y"]))

    pair(lambda part: part["id"], lambda part: part.get(WAS))
    pair(lambda part: part["id"], lambda part: None if WAS in part else part["id"])
    pair(place, lambda part: None if WAS in part else place(part))
    return found


def shape_origins(before: list[Any], after: list[Any]) -> list[int | None]:
    """Shapes have no ids. One that stands in the list where another stood is that one, changed."""
    found: list[int | None] = [None] * len(after)
    matcher = SequenceMatcher(None, [*map(repr, before)], [*map(repr, after)], autojunk=False)
    for _, i, i_end, j, j_end in matcher.get_opcodes():
        count = min(i_end - i, j_end - j)
        found[j : j + count] = range(i, i + count)
    return found


class Merge:
    """`fields` has the changes of both sides, and each part's id in the file as its `was`.

    What both changed is named in `conflicts`, and taken from the side to `keep`.
    """

    def __init__(self, base: Fields, draft: Fields, file: Fields, keep: Side = "draft") -> None:
        self.conflicts: list[str] = []
        self._keep = keep
        self._renamed_floors: dict[str, str] = {}
        self.fields = self._table("the site", base, draft, file)
        self._follow_floors(base)

    def _table(self, name: str, base: Fields, draft: Fields, file: Fields) -> Fields:
        merged: Fields = {}
        for key, value in file.items():
            if key in LISTS:
                merged[key] = self._parts(key[:-1], base[key], draft[key], value)
            elif key in _SHAPES:
                label = f"one of the {key} of {name}"
                merged[key] = self._shapes(label, base.get(key, []), draft[key], value)
            elif key == "x":  # One side's x with the other's y is a place that nobody chose.
                places = ((side.get("x"), side.get("y")) for side in (base, draft, file))
                merged["x"], merged["y"] = self._value(f"the place of {name}", *places)
            elif key not in ("y", WAS):
                merged[key] = self._value(f"the {key} of {name}", base.get(key), draft[key], value)
        return merged

    def _value(self, name: str, base: Any, draft: Any, file: Any) -> Any:
        if draft in (base, file):
            return file
        if file == base:
            return draft
        self.conflicts.append(name)
        return draft if self._keep == "draft" else file

    def _parts(
        self, kind: str, base: list[Fields], draft: list[Fields], file: list[Fields]
    ) -> list[Fields]:
        def by_origin(parts: list[Fields]) -> dict[Hashable, Fields]:
            return {
                part["id"] if i is None else i: _without_was(part)
                for i, part in zip(origins(base, parts), parts, strict=True)
            }

        merged = []
        for old, drafted, filed in _aligned(base, by_origin(draft), by_origin(file)):
            name = f"{kind} {(old or drafted or filed)['id']!r}"
            if drafted and filed:
                part = self._table(name, old or {}, drafted, filed)
            else:
                part = self._value(f"{name}, which one side deleted", old, drafted, filed)
            if part:
                merged.append(part | {WAS: filed and filed["id"]})
            if part and old and kind == "floor":
                self._renamed_floors[old["id"]] = part["id"]
        return merged

    def _shapes(self, name: str, base: list[Any], draft: list[Any], file: list[Any]) -> list[Any]:
        def by_origin(shapes: list[Any]) -> dict[Hashable, Any]:
            found = zip(shape_origins(base, shapes), shapes, strict=True)
            return {(repr(shape), 0) if i is None else i: shape for i, shape in found}

        if draft == base or file == base:
            return file if draft == base else draft
        versions = _aligned(base, by_origin(draft), by_origin(file))
        return [shape for each in versions if (shape := self._value(name, *each))]

    def _follow_floors(self, base: Fields) -> None:
        """A part from one side stays on its floor, though the other added or renamed floors."""
        floors = [floor["id"] for floor in self.fields["floors"]]
        named = [floor["id"] for floor in base["floors"]] + [a["floor"] for a in base["anchors"]]
        only = next(filter(None, named), "0")
        for part in (*self.fields["anchors"], *self.fields["zones"]):
            if part["floor"] not in floors and (part["floor"] or len(floors) > 1):
                floor = part["floor"] or only
                part["floor"] = self._renamed_floors.get(floor, floor)


def without_origins(fields: Fields) -> Fields:
    """Return what can be validated as a site. What is malformed is left for validation to name."""
    return fields | {
        key: [_without_was(part) if isinstance(part, dict) else part for part in fields[key]]
        for key in LISTS
        if isinstance(fields.get(key), list)
    }


def _without_was(part: Fields) -> Fields:
    return {key: value for key, value in part.items() if key != WAS}


def _aligned(
    base: list[Any], draft: Mapping[Hashable, Any], file: Mapping[Hashable, Any]
) -> list[tuple[Any, Any, Any]]:
    """Return each item's three versions, in the file's order unless the draft has changed that."""
    old: dict[Hashable, Any] = dict(enumerate(base))
    as_it_was = [key for key in old if key in draft] + [key for key in draft if key not in old]
    order = {**file, **draft} if list(draft) == as_it_was else {**draft, **file}
    return [(old.get(key), draft.get(key), file.get(key)) for key in order]
