"""Which anchor a file of one sniffer is, by its name or its folder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from radiofix.data.ids import Labels

_YEAR, _MONTH, _DAY = r"(?:19[7-9]|20\d)\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATES = (
    rf"{_YEAR}(?P<a>[-_. ])\d\d?(?P=a)\d\d?",
    rf"\d\d?(?P<b>[-_.])\d\d?(?P=b){_YEAR}(?![-_.]\d\d?[-_.]\d\d?(?![-_.]?\d))",
    rf"(?:\d{{5}}_)?{_YEAR}{_MONTH}{_DAY}",  # dumpcap numbers its files as well.
    rf"{_YEAR}-{_MONTH}",
    rf"\d\d{_MONTH_NAME}(?:{_YEAR})?|{_MONTH_NAME}[-_ ]?(?:\d\d?[-_ ])?{_YEAR}",
    r"1[4-9]\d{8}(?:\d{3})?",  # Unix time
    "(?:mon|tues|wednes|thurs|fri|satur|sun)day",
)
_CLOCK = r"(?:[-_T ]?[0-2]\d(?:[-_:.h]?[0-5]\d){1,2}Z?)?"
_DATE = re.compile(rf"(?:^|[\W_]+)(?:{'|'.join(_DATES)}){_CLOCK}(?![^\W_])", re.IGNORECASE)
# These are dates only as a whole name: there is a `sun_room`, too.
_BARE_DATE = re.compile(f"{_MONTH_NAME}|mon|tue|wed|thu|fri|sat|sun", re.IGNORECASE)

Paths = Iterable[str | os.PathLike[str]]


class _Place(NamedTuple):
    """A path without its dates. The files of one sniffer have one place."""

    folders: tuple[str, ...]
    name: str


def anchor_named_by(
    path: str | os.PathLike[str], anchor_ids: Sequence[str] | None, among: Paths = ()
) -> str:
    """Return the site's id that the file's name or folder gives, or else a name without dates.

    Pass all the files that are read together as `among`. Only they tell `logs/door.pcap` from
    `door/capture.pcap`, and so keep files of one name in two folders apart.
    """
    path, paths = os.fspath(path), tuple(os.fspath(each) for each in among)
    names = _names(paths if path in paths else (*paths, path), tuple(anchor_ids or ()))
    return names[path]


def first_known(names: Sequence[str], anchor_ids: Sequence[str] | None) -> str | None:
    if not anchor_ids:
        return None
    codes = Labels.each(names).codes_in(anchor_ids)
    return next((anchor_ids[code] for code in codes if code >= 0), None)


@lru_cache(maxsize=4)
def _names(paths: tuple[str, ...], anchor_ids: tuple[str, ...]) -> dict[str, str]:
    places = {path: _place(path) for path in paths}
    own = {
        path: first_known([_stem(path), *_starts(place.name)], anchor_ids)
        for path, place in places.items()
    }
    # A folder that holds `till.pcap` is no sniffer, even if an anchor shares its name.
    shared = {places[path].folders for path, anchor in own.items() if anchor}
    apart = _told_apart({place for path, place in places.items() if not own[path]})

    def by_folder(place: _Place) -> str:
        folders = () if place.folders in shared else place.folders[-1:]
        return first_known([*folders, *apart[place].split("/")], anchor_ids) or apart[place]

    return {path: own[path] or by_folder(place) for path, place in places.items()}


def _told_apart(places: set[_Place]) -> dict[_Place, str]:
    """Where places share a name, the folders in which they differ name them."""
    namesakes = defaultdict(list)
    for place in places:
        namesakes[place.name].append(place)
    differing: dict[_Place, str] = {}
    for group in namesakes.values():
        start = _common([place.folders for place in group])
        end = _common([place.folders[start:][::-1] for place in group])
        differing |= {p: "/".join(p.folders[start : len(p.folders) - end]) for p in group}
    uses = Counter([*differing.values(), *namesakes])
    return {
        place: folder if folder and uses[folder] == 1 else f"{folder}/{place.name}".lstrip("/")
        for place, folder in differing.items()
    }


def _common(paths: list[tuple[str, ...]]) -> int:
    """How many folders all of them start with."""
    levels = [*zip(*paths, strict=False)]
    return next((i for i, level in enumerate(levels) if len(set(level)) > 1), len(levels))


def _place(path: str) -> _Place:
    folders = PurePath(os.path.abspath(path)).parts[1:-1]  # noqa: PTH100  Links keep their names.
    *folders_left, name = [*filter(None, map(_undated, (*folders, _stem(path))))] or [_stem(path)]
    return _Place(tuple(folders_left), name)


def _stem(path: str) -> str:
    return PurePath(path.removesuffix(".gz")).stem or "capture"


def _undated(name: str) -> str:
    rest, dates = _DATE.subn("", name)
    return "" if _BARE_DATE.fullmatch(name) else rest.strip("-_. ()[]") if dates else name


def _starts(name: str) -> list[str]:
    """The name and its starts that end a word, longest first."""
    return [name, *(name[:end] for end in range(len(name) - 1, 0, -1) if not name[end].isalnum())]
