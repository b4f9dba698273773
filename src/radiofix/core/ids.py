"""Ids are text, but one hardware address has several spellings."""

import re
from collections.abc import Sequence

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


def look_up(names: Sequence[str], known: Sequence[str]) -> Codes:
    """Return each name's index in `known`, or -1."""
    index = {id_key(name): i for i, name in enumerate(known)}
    return np.array([index.get(id_key(name), -1) for name in names], np.int32)
