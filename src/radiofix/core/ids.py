"""Ids are text, but one hardware address has several spellings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.core.arrays import Codes

_ADDRESS = re.compile(
    r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12}",
    re.IGNORECASE,
)


def id_key(name: str) -> str:
    """Return what two spellings of one id have in common."""
    if _ADDRESS.fullmatch(name):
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
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put columns end to end, with one name for each id, in sorted order."""
        spellings = sorted({name for part in parts for name in part.names if name}, reverse=True)
        names = tuple(sorted({id_key(name): name for name in spellings}.values()))
        index = _index(names)
        return cls(names, np.concatenate([part._recoded(index) for part in parts]))

    def codes_in(self, known: Sequence[str]) -> Codes:
        """Return each row's index in `known`, or -1."""
        return self._recoded(_index(known))

    def _recoded(self, index: dict[str, int]) -> Codes:
        recoding = [index.get(id_key(name), -1) for name in self.names]
        return np.array([*recoding, -1], np.int32)[self.codes]


def _index(names: Sequence[str]) -> dict[str, int]:
    return {id_key(name): i for i, name in enumerate(names)}
