"""What time it is in a stream of readings, some of whose clocks are wrong.

Readings that follow on from those before are in step, and move the clock. The others, ahead or
behind, are a candidate for its new time, and are weighed against those that stay in step
meanwhile.
"""

import math
from collections import deque
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from radiofix.batch.rows import Rows
from radiofix.clocks.alignment import reached_by_two
from radiofix.clocks.host import CONFIRM_AFTER_S
from radiofix.kernels.arrays import Floats

_AGREES_WITHIN_S = 10.0
_GAPS_REMEMBERED = 16
_BATCHES_TO_GO_BACK = 3  # One batch of old readings is a backlog, and no clock.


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


_ONE_MORE = Voters({None}, {None})  # the host, or seniority


class Arrival(NamedTuple):
    """What a caller that runs in real time knows of a batch."""

    host: float = math.nan
    horizon: float = math.inf  # the latest time that a reading in step can have


@dataclass(slots=True)
class _Candidate:
    """Readings that are out of step to one side, and who has stayed in step since they began."""

    batches: list[tuple[Rows, Arrival]] = field(default_factory=list)
    seconds: set[float] = field(default_factory=set)
    own: Voters = field(default_factory=Voters)
    against: Voters = field(default_factory=Voters)

    def add(self, rows: Rows, in_step: Rows, arrival: Arrival) -> None:
        if self.batches:
            self.against = self.against.joined(_voters(in_step))
        if len(rows):
            self.batches.append((rows, arrival))
            self.seconds.update(np.unique(np.ceil(rows.time)).tolist())
            self.own = self.own.joined(_voters(rows))

    def time(self, batch: int = -1) -> float:
        return _middle(self.batches[batch][0].time)


class StreamClock:
    """`time` is the latest that two anchors in step have reached. A vote can set it back."""

    def __init__(self, anchors: int, *, lateness_s: float, away_after_s: float) -> None:
        self.time = self.front = -math.inf  # The front is as far as any reading in step has come.
        self.leaps = 0  # the votes that have set it
        self._lateness_s, self._away_after_s = lateness_s, away_after_s
        self._reached = np.empty(anchors)
        self._gaps_s: deque[float] = deque(maxlen=_GAPS_REMEMBERED)
        self._outlasted: Set[Hashable] = frozenset()
        self._start(-math.inf)

    def advance(self, time: float) -> None:
        self.time, self.front = max(self.time, time), max(self.front, time)

    def hear(self, rows: Rows, final_until: float, arrival: Arrival) -> bool:
        """Take a batch. Return whether it refutes the earlier readings that lie far ahead."""
        if self.front == -math.inf and len(rows):
            self.front = _middle(rows.time)
        late, leaps = rows.time <= final_until, self.leaps
        in_step, ahead = self._followed(rows.where(~late), arrival.horizon)
        self._ahead.add(ahead, in_step, arrival)
        self._behind.add(rows.where(late), in_step, arrival)
        if self._went_back(arrival):
            return True
        self._go_ahead(arrival, patient=True)
        return self.leaps == leaps and len(in_step) > 0

    def settle(self) -> None:
        """Take it that the stream has paused, so that nobody is left to disagree."""
        self._go_ahead(Arrival(), patient=False)
        self.advance(reached_by_two(self._reached))

    def _start(self, time: float) -> None:
        self.time = self.front = time
        self._reached[:] = -math.inf
        self._present: dict[Hashable, float] = {}  # each device's latest time in step
        self._pruned_at = time
        self._ahead, self._behind = _Candidate(), _Candidate()

    def _followed(self, rows: Rows, horizon: float) -> tuple[Rows, Rows]:
        """Move the clock by the readings in step. Return those, and the ones ahead."""
        limit = horizon if horizon < math.inf else self._end_of_run(rows.time)
        in_step, ahead = rows.where(rows.time <= limit), rows.where(rows.time > limit)
        if len(in_step):
            device = in_step.device.trimmed()
            latest = np.full(len(device.names), -math.inf)
            np.maximum.at(latest, device.codes, in_step.time)
            np.maximum.at(self._reached, in_step.anchor, in_step.time)
            self.front = max(self.front, float(latest.max()))
            self._note_present(device.names, latest)
            # One device among several may not make the others' next readings late.
            by_devices = (
                horizon if horizon < math.inf else reached_by_two(latest) + self._lateness_s
            )
            self.time = max(self.time, min(reached_by_two(self._reached), by_devices))
        return in_step, ahead

    def _end_of_run(self, time: Floats) -> float:
        """Return how far times go on from the front, with no gap that is unusual in this stream."""
        seconds = np.unique(np.ceil(np.append(time[time > self.front], self.front)))
        gaps_s = np.diff(seconds)
        usual_s = reached_by_two(np.array(self._gaps_s or [1.0]))
        run = np.append(gaps_s > max(self._lateness_s, 2 * usual_s), True).argmax()
        self._gaps_s.extend(gaps_s[:run][-_GAPS_REMEMBERED:].tolist())
        return float(seconds[run])

    def _note_present(self, devices: tuple[str, ...], latest: Floats) -> None:
        self._present.update(zip(devices, latest.tolist(), strict=True))
        if (oldest := self.front - self._away_after_s) > self._pruned_at:
            self._present = {name: at for name, at in self._present.items() if at >= oldest}
            self._pruned_at = self.front

    def _go_ahead(self, arrival: Arrival, *, patient: bool) -> None:
        """Cross one gap for each vote that is won. What lies beyond the next must win its own."""
        while (won := self._verdict(self._ahead, arrival, patient=patient)) is not None:
            batches, self._ahead = self._ahead.batches, _Candidate()
            if won:
                rows = Rows.joined([rows for rows, _ in batches])
                self._gaps_s.append(math.ceil(rows.time.min() - self.front))
                self.front, self._behind = float(rows.time.min()), _Candidate()
                in_step, ahead = self._followed(rows, math.inf)
                self._ahead.add(ahead, in_step, arrival)

    def _went_back(self, arrival: Arrival) -> bool:
        candidate = self._behind
        if len(candidate.batches) + self._host_sides_with(candidate, arrival) < _BATCHES_TO_GO_BACK:
            return False
        if abs(self.time - arrival.host) < _AGREES_WITHIN_S:
            # A backlog comes faster than its time passes. A clock that was set back keeps pace.
            waited_s = candidate.batches[-1][1].host - candidate.batches[0][1].host
            if abs(candidate.time() - candidate.time(0) - waited_s) > max(1.0, waited_s / 2):
                self._behind = _Candidate()
            if waited_s < CONFIRM_AFTER_S:
                return False
        if (won := self._verdict(self._behind, arrival, patient=True)) is not None:
            self._behind = _Candidate()
        if won:
            self._start(candidate.time())
        return bool(won)

    def _verdict(self, candidate: _Candidate, arrival: Arrival, *, patient: bool) -> bool | None:
        """Return whether a candidate has won, or None while it is open."""
        has_host = self._host_sides_with(candidate, arrival)
        # The host's clock has been confirmed already.
        if len(candidate.seconds) <= (1 if has_host else CONFIRM_AFTER_S):
            return None
        own, against, silent = candidate.own, candidate.against, Voters()
        if has_host or own.devices & self._outlasted:
            own = own.joined(_ONE_MORE)
        elif any(against) and abs(self.time - arrival.host) < _AGREES_WITHIN_S:
            against = against.joined(_ONE_MORE)
        if patient and not any(against):
            silent = self._silent_beside(own)
            if any(silent) and np.ptp(list(candidate.seconds)) <= self._away_after_s:
                return None
        if won := own.outweigh(against):
            self.leaps, self._outlasted = self.leaps + 1, silent.devices
        return won

    def _host_sides_with(self, candidate: _Candidate, arrival: Arrival) -> bool:
        within_s = min(_AGREES_WITHIN_S, abs(self.time - arrival.host))
        return bool(candidate.batches) and abs(candidate.time() - arrival.host) < within_s

    def _silent_beside(self, own: Voters) -> Voters:
        """A lone anchor or device must outlast the others that are present, and may yet speak."""
        oldest = self.front - self._away_after_s
        anchors = set(np.flatnonzero(self._reached >= oldest).tolist())
        devices = {name for name, at in self._present.items() if at >= oldest}
        return Voters(
            anchors - own.anchors if len(own.anchors) == 1 else set(),
            devices - own.devices if len(own.devices) == 1 else set(),
        )


def _voters(rows: Rows) -> Voters:
    return Voters(set(np.unique(rows.anchor).tolist()), set(rows.device.trimmed().names))


def _middle(time: Floats) -> float:
    """Return a median that is one of the times, and never lies between two clocks."""
    return float(np.quantile(time, 0.5, method="lower"))
