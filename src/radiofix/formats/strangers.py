"""Readings of anchors that the site does not have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radiofix.core.arrays import Bools, Codes
from radiofix.core.errors import InputError, counted, log, suggestion
from radiofix.core.ids import Labels
from radiofix.core.readings import Readings
from radiofix.core.rows import Rows

_NAMED = 3


class NoKnownAnchor(InputError):
    """The readings and the site have no anchor in common."""


class Strangers:
    """Numbers anchors as the site does, and counts the others' readings.

    Where others are `expected`, they are not counted. With `quiet` they are, but nobody is warned.
    """

    def __init__(
        self, anchor_ids: Sequence[str], *, expected: bool = False, quiet: bool = False
    ) -> None:
        self.anchor_ids, self.readings = tuple(anchor_ids), Counter[str]()
        self._expected, self._quiet = expected, quiet or expected
        self._any_known = False

    def codes(self, heard: Labels) -> Codes:
        codes = heard.codes_in(self.anchor_ids)
        strange = codes < 0
        self._any_known |= not strange.all()
        if strange.any() and not (self._expected and self._any_known):
            unknown = heard.where(strange)
            self.readings.update(
                dict(zip(unknown.names, np.bincount(unknown.codes).tolist(), strict=True))
            )
        return codes

    def left_out_of(self, rows: Rows) -> Rows:
        codes = self.codes(rows.anchors)
        return replace(rows, anchors=Labels(self.anchor_ids, codes)).where(codes >= 0)

    def require_some_known(self) -> None:
        if not self._any_known:
            raise NoKnownAnchor(f"{self._commonest()} None of its anchors is in the readings.")

    def warn(self, source: str) -> None:
        if self.readings and not self._quiet:
            log.warning(
                f"{source}: {self._commonest()} Set aside "
                f"{counted(self.readings.total(), 'reading')} from "
                f"{counted(len(self.readings), 'unknown anchor')}."
            )

    def _commonest(self) -> str:
        return " ".join(
            f"The site has no anchor {name!r}.{suggestion(name, self.anchor_ids)}"
            for name, _ in self.readings.most_common(_NAMED)
        )


def of_anchors(readings: Readings, anchor_ids: Sequence[str]) -> tuple[Bools, Readings]:
    """Return which readings are of a site's anchors, and those, numbered as in the site."""
    strangers = Strangers(anchor_ids)
    codes = strangers.codes(Labels(readings.anchor_ids, readings.anchor))
    strangers.require_some_known()
    strangers.warn("The readings")
    known = codes >= 0
    return known, replace(readings, anchor_ids=tuple(anchor_ids), anchor=codes).where(known)
