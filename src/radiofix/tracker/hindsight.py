"""Forward and back over whole stays, in bounded memory."""

from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import as_int, inner_kernel, lean_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker import estimates
from radiofix.tracker.anchor_watch import Status
from radiofix.tracker.estimates import Estimates, summarise
from radiofix.tracker.evidence import LIKELIHOOD, Field
from radiofix.tracker.filtering import (
    LONGEST_MOVE_S,
    MEMORY,
    POWER_DB,
    PRUNE,
    ROWS,
    Work,
    drift,
    new_work,
    observe,
    seconds_before,
    silent_seconds,
)
from radiofix.tracker.gaits import FIRST_GUESS, GAITS
from radiofix.tracker.grid import Grid
from radiofix.tracker.motion import move_back, release
from radiofix.tracker.strides import stride_back
from radiofix.tracker.ticks import Ticks

HISTORY_ROWS = 400_000  # 32 MB
_HISTORY_FRAMES = 2048
_RESTART, _SEED, _DX, _DY, _ESTIMATE = range(5)
_NOTES = 5


class _History(NamedTuple):
    """The forward beliefs of the latest seconds, or frames, end to end."""

    cell: Codes
    mass: Singles
    likelihood: Singles
    starts: Ints  # (frames + 1,)
    notes: Floats  # (frames, 5): what `observe` returned, the step, and the estimate's row or -1
    worth: Singles  # (cells, gaits): how well each state explains what follows


def smooth(
    grid: Grid,
    field: Field,
    ticks: Ticks,
    status: Status,
    epoch: Ints,
    *,
    prune: float = PRUNE,
    history_rows: int = HISTORY_ROWS,
) -> Estimates:
    """Return an estimate for each tick, and for each second of a short silence.

    `status[epoch[tick]]` tells which anchors work. When the history is full it is smoothed, and
    its last fifth is kept, to be smoothed again with more of its future.
    """
    room = max(history_rows, 8 * len(grid.x))
    history = _History(
        cell=np.empty(room, np.int32),
        mass=np.empty((room, GAITS), np.float32),
        likelihood=np.empty(room, np.float32),
        starts=np.zeros(_HISTORY_FRAMES + 1, np.int64),
        notes=np.empty((_HISTORY_FRAMES, _NOTES)),
        worth=np.empty((len(grid.x), GAITS), np.float32),
    )
    gaps = np.diff(ticks.time, prepend=-np.inf)
    most = int(np.where((gaps > 0) & (gaps <= LONGEST_MOVE_S), gaps, 1).sum())
    out = Estimates(np.empty((most, estimates.COLUMNS)), np.zeros(len(ticks.stays), np.int64))
    _smooth(grid, field, ticks, status, epoch, new_work(grid, prune), history, out)
    rows = out.rows[: out.starts[-1]]
    estimates.with_measured_motion(rows, ticks.stays, ticks.step)
    return Estimates(rows, out.starts)


@lean_kernel
def _smooth(
    grid: Grid,
    field: Field,
    ticks: Ticks,
    status: Status,
    epoch: Ints,
    work: Work,
    history: _History,
    out: Estimates,
) -> None:
    count = 0
    for stay in range(len(ticks.stays) - 1):
        frames = as_int(0)
        for item in range(MEMORY):
            work.memory[item] = 0
        for tick in range(ticks.stays[stay], ticks.stays[stay + 1]):
            gap_s = seconds_before(work, ticks.time[tick])
            for remaining in range(silent_seconds(gap_s), -1, -1):
                restart = seed = 0.0
                if remaining:
                    drift(grid, work, gap_s)
                else:
                    restart, seed = observe(grid, field, ticks, tick, status[epoch[tick]], work)
                rows = int(work.memory[ROWS])
                if frames == _HISTORY_FRAMES or history.starts[frames] + rows > len(history.cell):
                    _look_back(grid, field, history, frames, work, out.rows)
                    frames = _forget(history, frames)
                _record(history, frames, work.cell[:rows], work.mass, work.bench[LIKELIHOOD])
                notes, frames = history.notes[frames], frames + 1
                notes[_RESTART], notes[_SEED], notes[_ESTIMATE] = restart, seed, -1
                notes[_DX] = np.nan if remaining else ticks.step[tick, 0]
                notes[_DY] = ticks.step[tick, 1]
                # The seconds that stand for a long silence have no true times, so no estimates.
                if gap_s <= LONGEST_MOVE_S or not remaining:
                    notes[_ESTIMATE], row, count = count, out.rows[count], count + 1
                    row[estimates.TIME], row[estimates.HEARD] = (
                        ticks.time[tick] - remaining,
                        not remaining,
                    )
                    row[estimates.POWER_DB] = work.memory[POWER_DB]
        _look_back(grid, field, history, frames, work, out.rows)
        out.starts[stay + 1] = count


@inner_kernel
def _record(history: _History, frame: int, cell: Codes, mass: Singles, likelihood: Singles) -> None:
    first = history.starts[frame]
    for i in range(len(cell)):
        history.cell[first + i], history.likelihood[first + i] = cell[i], likelihood[i]
        for gait in range(GAITS):
            history.mass[first + i, gait] = mass[i, gait]
    history.starts[frame + 1] = first + len(cell)


@inner_kernel
def _forget(history: _History, frames: int) -> int:
    """Move the last fifth of the history to its front, and return how many frames that is."""
    keep = frames
    while history.starts[keep - 1] > 0.8 * history.starts[frames] and keep > 0.8 * frames:
        keep -= 1
    for frame in range(frames - keep):
        rows = slice(history.starts[keep + frame], history.starts[keep + frame + 1])
        _record(history, frame, history.cell[rows], history.mass[rows], history.likelihood[rows])
        for note in range(_NOTES):
            history.notes[frame, note] = history.notes[keep + frame, note]
    return frames - keep


@inner_kernel
def _look_back(
    grid: Grid, field: Field, history: _History, frames: int, work: Work, out: Floats
) -> None:
    """Run the backward pass, and write each frame's estimate."""
    sheet, worth = work.sheet, history.worth
    for frame in range(frames - 1, -1, -1):
        first = history.starts[frame]
        cell = history.cell[first : history.starts[frame + 1]]
        if frame < frames - 1:
            _step_back(grid, history, frame, work)
        else:
            for i in range(len(cell)):
                for gait in range(GAITS):
                    worth[i, gait] = 1
        if history.notes[frame, _ESTIMATE] >= 0:
            for i in range(len(cell)):
                for gait in range(GAITS):
                    sheet.mass[i, gait] = worth[i, gait] * history.mass[first + i, gait]
            summarise(
                grid, field, cell, sheet.mass, work, out[int(history.notes[frame, _ESTIMATE])]
            )


@inner_kernel
def _step_back(grid: Grid, history: _History, frame: int, work: Work) -> None:
    """Turn the worth of the next frame's states into that of this frame's."""
    sheet, worth = work.sheet, history.worth
    first, later, end = history.starts[frame], history.starts[frame + 1], history.starts[frame + 2]
    restart, seed = history.notes[frame + 1, _RESTART], history.notes[frame + 1, _SEED]
    afresh = f32(0)
    for i in range(end - later):
        there = history.cell[later + i]
        sheet.cell[i], sheet.row[there] = there, i
        for gait in range(GAITS):
            sheet.mass[i, gait] = worth[i, gait] * history.likelihood[later + i]
        if seed:
            for gait in range(GAITS):
                afresh += f32(seed) * grid.prior[there] * FIRST_GUESS[gait] * sheet.mass[i, gait]
    cell, dx, dy = (
        history.cell[first:later],
        history.notes[frame + 1, _DX],
        history.notes[frame + 1, _DY],
    )
    if np.isnan(dx):
        move_back(grid, sheet, cell, worth)
    else:
        stride_back(grid, dx, dy, sheet, cell, work.stencil, worth)
    release(sheet, end - later)
    total = f32(1e-30)
    for i in range(later - first):
        for gait in range(GAITS):
            worth[i, gait] = worth[i, gait] * f32(1 - restart) + afresh
            total += worth[i, gait]
    # The least worth keeps products clear of zero and of slow, subnormal numbers.
    scale = f32(1) / total
    for i in range(later - first):
        for gait in range(GAITS):
            worth[i, gait] = worth[i, gait] * scale + f32(1e-15)
