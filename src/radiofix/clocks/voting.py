"""The one rule for believing a clock: no time rests on one clock alone.

Any anchor's clock can be wrong, and any device's, and the host's. So a time that is out of step
with the rest counts only if it has lasted, and if more clocks speak for it than against.
"""

from collections.abc import Hashable, Set
from typing import NamedTuple, Self

import numpy as np

from radiofix.kernels.arrays import Floats

CONFIRM_AFTER_S = 3.0
NEVER_SET_S = 1e9  # A clock before 2001, beside one after it, has counted from 1970.


class Voters(NamedTuple):
    """The anchors and devices whose readings show one time."""

    anchors: Set[Hashable] = frozenset()
    devices: Set[Hashable] = frozenset()

    def joined(self, other: Self) -> Self:
        return type(self)(self.anchors | other.anchors, self.devices | other.devices)

    def outweigh(self, other: Self) -> bool:
        """Whether it takes more wrong clocks to explain these away than the others.

        Readings are stamped by anchors or by devices, and a kind that is on both sides is not it.
        """
        sizes = [
            (len(own), len(rest)) for own, rest in zip(self, other, strict=True) if not own & rest
        ]
        return bool(sizes) and min(own for own, _ in sizes) > min(rest for _, rest in sizes)


def reached_by_two(latest: Floats) -> float:
    """Return the time that two clocks have reached, given each one's latest."""
    return float(np.sort(latest)[-2:][0])
