"""A recording through the live tracker.

Shards come in order of device, but devices teach one another, so the pass needs them in order of
time. Their ticks are spilled by window of time and fed a window at a time, and the estimates go
back to their shards the same way.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from radiofix.batch.parallel import in_parallel
from radiofix.batch.shards import Shard, Stays
from radiofix.batch.spill import Partitions
from radiofix.data.fixes import Moments
from radiofix.kernels.arrays import Floats, Ints, group_by
from radiofix.pdr.odometer import Odometer
from radiofix.terminal import progress
from radiofix.tracker.calibration.online import StayKey
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.observations import Observations
from radiofix.tracker.online import OnlinePass, latest_of_each
from radiofix.tracker.posterior import COLUMNS, TIME, Estimates, look_ahead_s

WINDOW_READINGS = 2_000_000
BUNDLE_ENTRIES = 1_000_000  # Shards are spilled together, or their parts would be many and tiny.

Question = tuple[Shard, Moments | None, Odometer | None]


class _Part(NamedTuple):
    """Some stays' ticks. Stays are numbered through all shards."""

    observations: Observations
    numbers: Ints
    keys: list[StayKey]


class _Span(NamedTuple):
    """What a shard answers for: its stays, the first from a time on."""

    bundle: int
    first: int
    stays: int
    since: float


def replayed(
    hmm: Hmm, stays: Stays, questions: Iterable[Question], lag_s: float
) -> Iterator[Estimates]:
    """Take all the shards, and then yield each one's estimates."""
    windows, answers = Partitions[int, _Part](), Partitions[int, tuple[Ints, Floats]]()
    edges, spans = _window_edges(stays), list[_Span]()
    for bundle in _bundles(hmm, stays, questions, lag_s, spans):
        stay = bundle.observations.stay
        window = np.searchsorted(edges, bundle.observations.ticks.time)
        for number, rows in _groups(window):
            own, part = np.unique(stay[rows]), bundle.observations.taken(rows, stay[rows])
            keys = [bundle.keys[i] for i in own.tolist()]
            windows.put(number, _Part(part, bundle.numbers[own], keys), rows=_entries(part))

    # Complex numbers sort by their real part first, which makes one key of two.
    firsts = np.array([complex(span.first, max(span.since, -1e300)) for span in spans])
    bundle_of = np.array([span.bundle for span in spans])

    def shard_of(stay: Ints, rows: Floats) -> Ints:
        key = stay + 1j * (rows[:, TIME] - look_ahead_s(lag_s))
        return np.searchsorted(firsts, key, side="right") - 1

    online = OnlinePass(hmm, lag_s=lag_s, away_after_s=stays.away_after_s)
    for window_number in progress(sorted(windows.rows), total=len(windows.rows), label="Filtering"):
        observations, numbers, keys = _joined(windows[window_number])
        fed, found = online.feed(observations, keys)
        for number, rows in _groups(bundle_of[shard_of(numbers[fed], found)]):
            answers.put(number, (numbers[fed[rows]], found[rows]), rows=3 * len(rows))

    nothing: tuple[Any, Any] = np.empty(0, np.int64), np.empty((0, COLUMNS))
    earlier = nothing
    for number, shards in _groups(bundle_of):
        owner, found = latest_of_each(
            *map(np.concatenate, zip(nothing, *answers[number], strict=True))
        )
        cuts = np.searchsorted(shard_of(owner, found), np.append(shards, shards[-1] + 1))
        for shard, low, high in zip(shards, cuts, cuts[1:], strict=False):
            span, piece = spans[shard], (owner[low:high], found[low:high])
            # A piece starts from where the one before left off.
            before = earlier if span.since > -np.inf else nothing
            owners, estimates = np.append(before[0], piece[0]), np.vstack((before[1], piece[1]))
            yield Estimates(
                estimates, np.searchsorted(owners, span.first + np.arange(span.stays + 1))
            )
            earlier = piece if high > low else earlier


def _window_edges(stays: Stays) -> Floats:
    step = max(WINDOW_READINGS // 1000, 1)
    times = np.sort(np.concatenate([batch.time[::step].copy() for batch in stays.recording]))
    return np.unique(np.ceil(times[WINDOW_READINGS // step :: WINDOW_READINGS // step]))


def _bundles(
    hmm: Hmm, stays: Stays, questions: Iterable[Question], lag_s: float, spans: list[_Span]
) -> Iterator[_Part]:
    """Yield the shards' ticks, a few shards at a time, and note each shard in `spans`."""

    def observed(question: Question) -> tuple[Shard, Observations]:
        shard, moments, odometer = question
        own = hmm.observe_stays(
            shard.readings, odometer, stays.away_after_s, None if lag_s else moments
        )
        if shard.is_piece:  # Its margins make its ticks whole, but each tick is fed only once.
            rows = np.arange(*np.searchsorted(own.ticks.time, (shard.since, shard.until)))
            own = own.taken(rows, np.zeros_like(rows))
        return shard, own

    parts, keys, first, bundle = list[_Part](), list[StayKey](), 0, 0
    for shard, observations in in_parallel(observed, questions):
        if sum(_entries(part.observations) for part in parts) >= BUNDLE_ENTRIES:
            yield _joined(parts)
            parts, bundle = [], bundle + 1
        if not shard.continues:
            first += len(keys)
            keys = list(
                zip(shard.readings.stay_devices, shard.readings.first_time.tolist(), strict=True)
            )
        spans.append(_Span(bundle, first, len(keys), shard.since))
        if len(observations.ticks.time):
            parts.append(_Part(observations, first + np.arange(len(keys)), keys))
    if parts:
        yield _joined(parts)


def _joined(parts: list[_Part]) -> _Part:
    """Put parts end to end. Pieces of one stay become one again."""
    ticks, evidence = Observations.joined([part.observations for part in parts])
    numbers = np.concatenate([part.numbers for part in parts])
    keys = [key for part in parts for key in part.keys]
    opens = np.flatnonzero(np.diff(numbers, prepend=-1))
    observations = Observations(ticks._replace(stays=ticks.stays[np.append(opens, -1)]), evidence)
    return _Part(observations, numbers[opens], [keys[i] for i in opens.tolist()])


def _groups(group: Ints) -> Iterator[tuple[int, Ints]]:
    order, starts = group_by(group.astype(np.int32), int(group.max(initial=0)) + 1)
    for number in np.flatnonzero(np.diff(starts)).tolist():
        yield number, order[starts[number] : starts[number + 1]]


def _entries(observations: Observations) -> int:
    return sum(len(kind.source) for kind in observations.evidence)
