"""Keep a wrong clock from spoiling a recording: correct it, or set its readings aside."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from radiofix.batch.recording import Recording
from radiofix.batch.rows import Rows
from radiofix.clocks.estimation import NEVER_SET_S, Clocks, estimate_clocks
from radiofix.clocks.matches import drawn_from
from radiofix.data.readings import NO_PACKET
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of

_TOLERATED_S = 0.5
_FEWEST_READINGS, _USUAL_SHARE_SHARED = 10, 0.3
FAR_S = 600.0
_DAY_S, _MINUTE_S = 86_400.0, 60.0
_ALIKE = 0.8


def on_one_clock(recording: Recording) -> Recording:
    """Correct wrong clocks where packet ids allow, or else set their readings aside."""
    if _may_disagree(recording):
        clocks = clocks_of(recording)
        clocks.warn(recording.anchor_ids)
        recording = corrected(recording, clocks)
    return without_strays(recording, warn_of_strays)


def without_strays(
    recording: Recording, tell: Callable[[tuple[str, ...], int, float], None]
) -> Recording:
    """Set aside what lies far from all else. `tell` gets whose, how many, and how far ahead."""
    while stray := _first_stray(recording):
        before, recording = recording.count, recording.changed(stray.left_out_of)
        tell(
            tuple(compress(recording.anchor_ids, stray.anchors)),
            before - recording.count,
            stray.off_s,
        )
    return recording


def warn_of_strays(anchors: tuple[str, ...], count: int, ahead_s: float) -> None:
    log.warning(
        f"Set aside {counted(count, 'reading')} of {', '.join(map(repr, anchors))}, which lie far "
        f"{'after' if ahead_s > 0 else 'before'} all the others. Check the clock."
    )


def reached_by_two(latest: Floats) -> float:
    """Return the time that two clocks have reached, given each one's latest."""
    return float(np.sort(latest)[-2:][0])


def _may_disagree(recording: Recording) -> bool:
    """Whether some anchor seldom hears a packet at the same time as another does."""
    sample = recording.sample
    together = (np.diff(sample.packet) == 0) & (np.diff(sample.time) < _TOLERATED_S)
    shared = np.append(together, False) | np.append(False, together)
    named = sample.packet != NO_PACKET
    heard, agreed = (
        np.bincount(sample.anchor, w, len(sample.anchor_ids)) for w in (named, named & shared)
    )
    return bool(((heard >= _FEWEST_READINGS) & (agreed < _USUAL_SHARE_SHARED * heard)).any())


def clocks_of(recording: Recording) -> Clocks:
    time, device, anchor, packet = drawn_from(_numbered(recording), recording.heard[0])
    return estimate_clocks(time, device, anchor, packet, len(recording.anchor_ids))


def corrected(recording: Recording, clocks: Clocks) -> Recording:
    if not (wrong := np.abs(clocks.worst_s) > _TOLERATED_S).any():
        return recording

    def correct(rows: Rows) -> Rows:
        time = np.where(wrong[rows.anchor], clocks.corrected(rows.time, rows.anchor), rows.time)
        return replace(rows, numbers=rows.numbers.with_columns(time=time))

    return recording.changed(correct)


def _numbered(recording: Recording) -> Iterator[tuple[Floats, Ints, Codes, Ints]]:
    """Number the devices through all batches."""
    numbered, last = 0, None
    for batch in recording:
        first = numbered - (batch.device_ids[0] == last)
        device = first + np.repeat(batch.device.astype(np.int64), np.diff(batch.starts))
        yield batch.time, device, batch.anchor, batch.packet
        numbered, last = first + len(batch.device_ids), batch.device_ids[-1]


class StrayReadings(NamedTuple):
    """Some anchors' readings between two times, which lie `off_s` from the rest."""

    anchors: Bools
    since: float
    until: float
    off_s: float

    def holds(self, time: Floats, anchor: Codes) -> Bools:
        held: Bools = self.anchors[anchor] & (time >= self.since) & (time <= self.until)
        return held

    def left_out_of(self, rows: Rows) -> Rows:
        return rows.where(~self.holds(rows.time, rows.anchor))


def _first_stray(recording: Recording) -> StrayReadings | None:
    """Return a stretch of readings that a wrong clock explains, and another recording does not."""
    return next(_tails(recording), None) or _never_set(recording)


def _tails(recording: Recording) -> Iterator[StrayReadings]:
    """Find what one anchor has far beyond the span that two anchors cover."""
    count, first, last = recording.heard
    begin, end = -reached_by_two(-first), reached_by_two(last)
    if np.count_nonzero(count) < 2 or begin > end:
        return
    # Times are mirrored for the tail before the span, so that each lies after its span.
    for sign, reach, edge in ((1, last, end), (-1, -first, -begin)):
        if reach.max() - edge <= FAR_S:
            continue
        anchors = np.arange(len(count)) == reach.argmax()
        minutes = np.sort(sign * _minutes_of(recording, anchors))
        beyond = np.append(edge, minutes[minutes > edge])
        within = np.count_nonzero(minutes <= edge)
        # An anchor with nothing else is out if it ran as long as the rest, at another time.
        alike = _ALIKE * (end - begin) <= np.ptp(minutes) + _MINUTE_S
        gaps = np.diff(beyond) > (FAR_S if alike and not within else _DAY_S)
        if not gaps.any():
            continue
        tail = beyond[gaps.argmax() + 1 :]
        since, until = sorted([sign * (tail[0] - _MINUTE_S), sign * math.inf])
        stray = StrayReadings(
            anchors, since, until, sign * (tail[0] - edge + (end - begin) * (not within))
        )
        # What it stamped wrongly is missing from its own record.
        missing = (end - begin) / _MINUTE_S + 3 - within
        if missing >= _ALIKE * len(tail) and _is_of_the_same_devices(recording, stray):
            yield stray


def _never_set(recording: Recording) -> StrayReadings | None:
    """Find readings that count from 1970, as after a reboot, beside dated ones."""
    _, first, last = recording.heard
    unset, dated = first < NEVER_SET_S / 2, last > NEVER_SET_S
    if not (unset.any() and dated.any()):
        return None
    stray = StrayReadings(unset, -math.inf, NEVER_SET_S / 2, first.min() - last.max())
    count = sum(int(stray.holds(batch.time, batch.anchor).sum()) for batch in recording)
    outweighed = 2 * count < recording.count or not (unset & dated).any()
    if outweighed and (unset.sum() == 1 or _is_of_the_same_devices(recording, stray)):
        return stray
    return None


def _minutes_of(recording: Recording, anchors: Bools) -> Floats:
    own = (
        np.unique(np.round(batch.time[anchors[batch.anchor]] / _MINUTE_S)) for batch in recording
    )
    return np.asarray(np.unique(np.concatenate(list(own))) * _MINUTE_S)


def _is_of_the_same_devices(recording: Recording, stray: StrayReadings) -> bool:
    """Whether most of its devices are heard on the common clock too. Another day has others."""
    strayed = both = 0
    for batch in recording:
        device, held = batch.device[owners_of(batch.starts)], stray.holds(batch.time, batch.anchor)
        own, rest = (np.bincount(device, side) > 0 for side in (held, ~held))
        strayed, both = strayed + own.sum(), both + (own & rest).sum()
    return 2 * both > strayed
