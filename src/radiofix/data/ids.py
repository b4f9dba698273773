"""Ids are text, but one hardware address has several spellings."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from radiofix.errors import InputError, suggestion
from radiofix.kernels.arrays import Bools, Codes, Ints

_ADDRESS = re.compile(
    r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12}",
    re.IGNORECASE,
)
# A terminal's colours, control characters, and what Unicode calls default ignorable.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b"
    r"\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164\ufeff\uffa0]"
)
_JOINERS = re.compile(r"[\u200c\u200d\ufe00-\ufe0f]")  # These shape some scripts, and emoji.


def tidy(name: str) -> str:
    """Return an id without what cannot be seen, and with plain single spaces between its words."""
    return " ".join(_INVISIBLE.sub("", name).split())


def id_key(name: str) -> str:
    """Return what two spellings of one id have in common."""
    if " " in name or not (name.isascii() and name.isprintable()):
        name = tidy(unicodedata.normalize("NFKC", _JOINERS.sub("", tidy(name))))
    if len(name) >= 12 and _ADDRESS.fullmatch(name):
        return name.lower().replace(":", "").replace("-", "").replace(".", "")
    return name


@dataclass(frozen=True, slots=True)
class Labels:
    """A column of ids: row `i` holds `names[codes[i]]`, or nothing where the code is -1."""

    names: tuple[str, ...]
    codes: Codes

    @classmethod
    def same(cls, name: str, rows: int) -> Self:
        return cls((name,), np.zeros(rows, np.int32))

    @classmethod
    def each(cls, names: Sequence[str]) -> Self:
        return cls(tuple(names), np.arange(len(names), dtype=np.int32))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls((), np.full(rows, -1, np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put columns end to end, with one name for each id: as in all of them, or else by key."""
        if len(parts) > 1 and all(part.names == parts[0].names for part in parts):
            return cls(parts[0].names, np.concatenate([part.codes for part in parts]))
        keys = {name: id_key(name) for part in parts for name in part.names}
        spelling = {keys[name]: name for name in sorted(keys, reverse=True) if keys[name]}
        index = {key: i for i, key in enumerate(sorted(spelling))}
        codes = [part._recoded([index.get(keys[n], -1) for n in part.names]) for part in parts]
        return cls(tuple(spelling[key] for key in index), np.concatenate(codes))

    def taken(self, rows: Bools | Ints) -> Self:
        return type(self)(self.names, self.codes[rows])

    def where(self, keep: Bools) -> Self:
        """Return some rows, with only the names that they use."""
        return self.taken(keep).trimmed()

    def trimmed(self) -> Self:
        """Return the same rows, without the names that none of them uses."""
        codes = self.codes
        used = np.bincount(codes + 1, minlength=len(self.names) + 1)[1:] > 0
        renumbered = np.append(np.cumsum(used, dtype=np.int32) - 1, np.int32(-1))
        return type(self)(tuple(compress(self.names, used)), renumbered[codes])

    def codes_in(self, known: Sequence[str]) -> Codes:
        """Return each row's index in `known`, or -1. Letter case counts only where it decides."""
        exact = {id_key(name): i for i, name in enumerate(known)}
        folded: dict[str, int] = {}
        for key, i in exact.items():
            folded[key.casefold()] = -1 if key.casefold() in folded else i
        keys = map(id_key, self.names)
        return self._recoded([exact.get(key, folded.get(key.casefold(), -1)) for key in keys])

    def twins(self) -> tuple[str, str] | None:
        """Return two names that differ only in letter case, if there are any."""
        seen: dict[str, str] = {}
        for name in self.names:
            if (first := seen.setdefault(name.casefold(), name)) != name:
                return first, name
        return None

    def _recoded(self, new_codes: list[int]) -> Codes:
        return np.array([*new_codes, -1], np.int32)[self.codes]


def code_of(name: str, known: tuple[str, ...], kind: str) -> int:
    """Return the index of an id that the user has asked for."""
    (code,) = Labels.same(name, 1).codes_in(known)
    if code < 0:
        raise InputError(f"There is no {kind} {name!r}.{suggestion(name, known)}")
    return int(code)
