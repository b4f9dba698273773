"""Readings of anchors that the site does not have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from logging import DEBUG, INFO, WARNING

import numpy as np

from radiofix.batch.rows import Rows
from radiofix.data.ids import Labels
from radiofix.data.readings import Readings
from radiofix.errors import InputError, counted, suggestion
from radiofix.io.tables.ledger import Ledger, Reason
from radiofix.kernels.arrays import Bools, Codes

_NAMED = 3
_UNKNOWN = Reason("reading", "of unknown anchors", DEBUG)  # A note names them.


class NoKnownAnchor(InputError):
    """The readings and the site have no anchor in common."""


class Strangers:
    """Numbers anchors as the site does, and counts the others' readings.

    Where others are `expected` they get a brief note, and with `quiet` none.
    """

    def __init__(
        self, anchor_ids: Sequence[str], *, expected: bool = False, quiet: bool = False
    ) -> None:
        self.anchor_ids, self.readings = tuple(anchor_ids), Counter[str]()
        self._level = DEBUG if quiet else INFO if expected else WARNING
        self._heard: set[int] = set()

    def codes(self, heard: Labels) -> Codes:
        own = Labels.each(heard.names).codes_in(self.anchor_ids)
        present = np.ones(len(own), bool)
        if (own < 0).any():
            counts = np.bincount(heard.codes, minlength=len(own))
            present = counts > 0
            strange = np.flatnonzero(present & (own < 0)).tolist()
            self.readings.update({heard.names[i]: int(counts[i]) for i in strange})
        self._heard.update(own[present & (own >= 0)].tolist())
        return own[heard.codes]

    def left_out_of(self, rows: Rows) -> Rows:
        codes = self.codes(rows.anchors)
        return replace(rows, anchors=Labels(self.anchor_ids, codes)).where(codes >= 0)

    def require_some_known(self) -> None:
        if not self._heard:
            raise NoKnownAnchor(f"{self._commonest()} None of its anchors is in the readings.")

    def enter_in(self, ledger: Ledger, source: str, *, complete: bool = True) -> None:
        """Only `complete` readings show which anchors have none, and so may have been meant."""
        if not self.readings:
            return
        ledger.set_aside(_UNKNOWN, self.readings.total(), source)
        what = (
            f"Set aside {counted(self.readings.total(), 'reading')} from "
            f"{counted(len(self.readings), 'unknown anchor')}."
        )
        if self._level == WARNING:
            what = f"{self._commonest(suggest=complete)} {what}"
        names = frozenset(self.readings if self._level == WARNING else [""])
        ledger.note(names, source, f"{source}: {what}", self._level)

    def _commonest(self, *, suggest: bool = True) -> str:
        unheard = [name for i, name in enumerate(self.anchor_ids) if i not in self._heard]
        return " ".join(
            f"The site has no anchor {name!r}.{suggestion(name, unheard if suggest else ())}"
            for name, _ in self.readings.most_common(_NAMED)
        )


def of_anchors(readings: Readings, anchor_ids: Sequence[str]) -> tuple[Bools, Readings]:
    """Return which readings are of a site's anchors, and those, numbered as in the site."""
    strangers = Strangers(anchor_ids)
    codes = strangers.codes(Labels(readings.anchor_ids, readings.anchor))
    strangers.require_some_known()
    known = codes >= 0
    ledger = Ledger(Counter({"reading": len(known)}), Counter({"reading": int(known.sum())}))
    strangers.enter_in(ledger, "The readings")
    ledger.close()
    return known, replace(readings, anchor_ids=tuple(anchor_ids), anchor=codes).where(known)
