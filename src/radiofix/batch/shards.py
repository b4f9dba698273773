"""From batches that end anywhere to shards that a method can answer for by themselves.

A stay that is too long for one shard is cut into pieces, each with a margin of its neighbours'
readings. Where the cuts fall depends on that stay alone, and on nothing after them.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.batch.recording import Recording
from radiofix.data.presence import AWAY_AFTER_S, Presence
from radiofix.data.readings import Readings, sample_from
from radiofix.kernels.arrays import Floats

PIECE_S = 6 * 3600.0
PIECE_READINGS = 500_000
_PIECE_ROWS = 1_000_000
MARGIN_S = 300.0
_READINGS_A_PACKET = 200  # at most


@dataclass(frozen=True, slots=True, kw_only=True)
class Shard:
    """Whole stays, or one piece of a stay, which answers from `since` to just before `until`."""

    readings: Readings
    presence: Presence
    since: float = -math.inf
    until: float = math.inf

    @property
    def continues(self) -> bool:
        return self.since > -math.inf

    @property
    def is_piece(self) -> bool:
        return self.continues or self.until < math.inf

    def stays(self, span: slice) -> Self:
        rows = self.readings.starts[span.start], self.readings.starts[span.stop]
        return replace(self, readings=self.readings.rows(*rows), presence=self.presence.stays(span))


@dataclass(frozen=True, slots=True, kw_only=True)
class Stays:
    recording: Recording
    away_after_s: float = AWAY_AFTER_S
    live: bool = False
    interval_s: float = 1.0  # between the rows to come
    reach_s: float = 0.0  # of a smoother

    @property
    def piece_s(self) -> float:
        return min(PIECE_S, _PIECE_ROWS * self.interval_s)

    @property
    def margin_s(self) -> float:
        return max(MARGIN_S, 2 * self.reach_s)

    @property
    def anchor_ids(self) -> tuple[str, ...]:
        return self.recording.anchor_ids

    def sample(self, most: int, excerpt: int) -> Readings:
        return sample_from(lambda: (shard.readings for shard in self), most, excerpt)

    def __iter__(self) -> Iterator[Shard]:
        held = None  # the last stay so far, which may go on
        for number, batch in enumerate(self.recording, start=1):
            more = number < len(self.recording.batches)
            if held and batch.device[0] < batch.device[-1]:
                # Joining copies, so only the first device is joined to what is held.
                own = batch.starts[np.searchsorted(batch.device, batch.device[0], side="right")]
                held = yield from self._shards(held, batch.rows(0, own), more=False)
                batch = batch.rows(own)
            held = yield from self._shards(held, batch, more=more)

    def _shards(
        self, held: Shard | None, batch: Readings, *, more: bool
    ) -> Generator[Shard, None, Shard | None]:
        if held:
            batch = Readings.joined([held.readings, batch], running_on=True)
        readings = batch.split_at(self.away_after_s)
        presence = Presence.of(readings, self.away_after_s, self.recording.span, live=self.live)
        apart = (np.diff(readings.starts) > PIECE_READINGS) | (
            readings.last_time - readings.first_time >= self.piece_s
        )
        if held:
            presence.begin[0] = held.presence.begin[0]
            apart[0] |= held.continues
        apart[-1] |= more
        whole, done = Shard(readings=readings, presence=presence), 0
        for i in np.flatnonzero(apart).tolist():
            if done < i:
                yield whole.stays(slice(done, i))
            stay, done = whole.stays(slice(i, i + 1)), i + 1
            if held and i == 0:
                stay = replace(stay, since=held.since)
            is_open = more and done == len(apart)
            rest = yield from self._pieces(stay, is_open=is_open)
            if is_open:
                return rest
            yield rest
        if done < len(apart):
            yield whole.stays(slice(done, len(apart)))
        return None

    def _pieces(self, stay: Shard, *, is_open: bool) -> Generator[Shard, None, Shard]:
        """Yield the pieces that can be cut from the front of a stay, and return the rest."""
        while True:
            time = stay.readings.time
            start = np.searchsorted(time, stay.since)
            least, most = np.searchsorted(
                time, time[start] + np.array([2 * self.margin_s, self.piece_s])
            )
            cut = max(least, min(most, start + PIECE_READINGS))
            if cut >= len(time):
                return stay
            # One reading more at each end bridges a silence that is longer than the margin.
            low, high = np.searchsorted(time, time[cut] + np.array([-1, 1]) * self.margin_s)
            if is_open and high >= len(time):
                return stay
            at = float(time[cut])
            before, after = stay.presence.cut_at(at)
            yield replace(stay, readings=stay.readings.rows(0, high + 1), presence=before, until=at)
            rest = stay.readings.rows(_between_packets(time, low))
            stay = Shard(readings=rest, presence=after, since=at)


def _between_packets(time: Floats, row: int) -> int:
    """Return the row after the longest silence among the readings just before one."""
    start = max(row - _READINGS_A_PACKET, 0)
    return start + int(np.diff(time[start : row + (row == 0)], prepend=time[start]).argmax())
