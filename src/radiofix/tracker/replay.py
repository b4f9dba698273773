"""A recording through the live tracker.

Shards come in order of device, but devices teach one another, so the filter needs them in order of
time. Their ticks are shelved by window of time and filtered a window at a time, and the estimates
go back to their shards the same way.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radiofix.batch.parallel import in_parallel
from radiofix.batch.shards import Shard, Stays
from radiofix.batch.spill import Piles, Shelf
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Floats, Ints, group_by, owners_of, starts_of
from radiofix.methods.protocol import Manner
from radiofix.pdr.odometer import Odometer
from radiofix.terminal import progress
from radiofix.tracker.estimates import COLUMNS, Estimates, with_measured_motion
from radiofix.tracker.live import LiveFilter
from radiofix.tracker.live_learning import StayKey
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import Ticks, join, take

WINDOW_READINGS = 2_000_000
BUNDLE_LINKS = 1_000_000  # Shards are shelved together, or their parts would be many and tiny.

Question = tuple[Shard, Moments | None, Odometer | None]


class _Outline(NamedTuple):
    """What is still needed of a shard's ticks once they have been filtered."""

    continues: bool
    stays: Ints
    step: Floats


class _Cell(NamedTuple):
    """The ticks of one bundle of shards in one window, and their rows in that bundle."""

    bundle: int
    rows: Ints
    ticks: Ticks
    keys: list[StayKey]


@dataclass(frozen=True, slots=True, kw_only=True)
class Filtered:
    """One shard's estimates, as a method that answers from them."""

    stage: Stage
    found: Estimates
    manner: Manner = Manner.CONTINUOUS

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        return self.stage.fixes(self.found, moments)


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    stage: Stage
    stays: Stays
    manner: Manner = Manner.CONTINUOUS

    def filtered(self, questions: Iterable[Question]) -> Iterator[Filtered]:
        """Take all the shards, and then yield a method for each."""
        shelf, edges = Shelf(), self._window_edges()
        windows, answers = Piles[int, _Cell](), Piles[int, tuple[Ints, Floats]]()
        bundles: list[Callable[[], list[_Outline]]] = []
        for outlines, ticks, keys in self._bundles(questions):
            for window, cell in _cells(len(bundles), ticks, keys, edges):
                windows.put(window, cell, rows=len(cell.ticks.anchor))
            bundles.append(shelf.put(outlines, rows=2 * len(ticks.time)))
        live = LiveFilter(self.stage, self.stays.away_after_s)
        for window in progress(sorted(windows.rows), total=len(windows.rows), label="Filtering"):
            cells = windows[window]
            for cell, rows in zip(cells, _feed(live, cells), strict=True):
                answers.put(cell.bundle, (cell.rows, rows), rows=3 * len(rows))
        earlier = np.empty((0, COLUMNS))
        for number, bundle in enumerate(bundles):
            for outline, rows in _by_shard(bundle(), answers[number]):
                found = Estimates(rows, outline.stays)
                if outline.continues:  # A smoother looks back into the piece before.
                    both = np.concatenate((earlier, rows))
                    found = Estimates(both, np.array([0, len(both)]))
                earlier = rows
                yield Filtered(stage=self.stage, found=found)

    def _window_edges(self) -> Floats:
        step = max(WINDOW_READINGS // 1000, 1)
        times = np.sort(np.concatenate([batch.time[::step].copy() for batch in self.stays.traffic]))
        return np.unique(np.ceil(times[WINDOW_READINGS // step :: WINDOW_READINGS // step]))

    def _bundles(
        self, questions: Iterable[Question]
    ) -> Iterator[tuple[list[_Outline], Ticks, list[StayKey]]]:
        outlines, parts, keys = list[_Outline](), list[Ticks](), list[StayKey]()
        own: list[StayKey] = []
        for shard, ticks in in_parallel(self._ticks, questions):
            if sum(len(part.anchor) for part in parts) >= BUNDLE_LINKS:
                yield outlines, join(parts), keys
                outlines, parts, keys = [], [], []
            if not shard.continues:
                began = shard.readings.first_time.tolist()
                own = list(zip(shard.readings.stay_devices, began, strict=True))
            outlines.append(_Outline(shard.continues, ticks.stays, ticks.step))
            parts.append(ticks)
            keys += own
        yield outlines, join(parts), keys

    def _ticks(self, question: Question) -> tuple[Shard, Ticks]:
        """A piece's margins make its ticks whole, but each tick is filtered only once."""
        shard, moments, odometer = question
        ticks = self.stage.ticks(shard.readings, moments, odometer)
        if shard.is_piece:
            own = np.arange(*np.searchsorted(ticks.time, (shard.since, shard.until)))
            ticks = take(ticks, own, np.zeros_like(own))
        return shard, ticks


def _cells(
    bundle: int, ticks: Ticks, keys: list[StayKey], edges: Floats
) -> Iterator[tuple[int, _Cell]]:
    stay = owners_of(ticks.stays)
    order, starts = group_by(np.searchsorted(edges, ticks.time).astype(np.int32), len(edges) + 1)
    for window in np.flatnonzero(np.diff(starts)).tolist():
        rows = order[starts[window] : starts[window + 1]].copy()
        own = take(ticks, rows, stay[rows])
        yield (
            window,
            _Cell(bundle, rows, own, [keys[i] for i in stay[rows[own.stays[:-1]]].tolist()]),
        )


def _feed(live: LiveFilter, cells: list[_Cell]) -> list[Floats]:
    """Return each cell's estimates. Pieces of one stay are joined again."""
    ticks, keys = join([cell.ticks for cell in cells]), [key for cell in cells for key in cell.keys]
    opens = [i for i, key in enumerate(keys) if not i or key != keys[i - 1]]
    rows = live.feed(ticks._replace(stays=ticks.stays[[*opens, -1]]), [keys[i] for i in opens])
    return np.split(rows, np.cumsum([len(cell.rows) for cell in cells[:-1]]))


def _by_shard(
    outlines: list[_Outline], parts: list[tuple[Ints, Floats]]
) -> Iterator[tuple[_Outline, Floats]]:
    starts = starts_of(np.array([len(outline.step) for outline in outlines]))
    rows = np.empty((starts[-1], COLUMNS))
    for own, estimates in parts:
        rows[own] = estimates
    for outline, part in zip(outlines, np.split(rows, starts[1:-1]), strict=True):
        with_measured_motion(part, outline.stays, outline.step)
        yield outline, part
