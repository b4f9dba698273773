"""The forward-backward pass, with any lag: none is a filter, and an unbounded one a smoother.

    forward:    alpha_t(s) ∝ p(observations_t | s) predict(alpha_(t-1))(s)
    backward:   beta_t(s) ∝ predict_back(p(observations_(t+1) | ·) beta_(t+1))(s)
    posterior:  gamma_t(s) ∝ alpha_t(s) beta_t(s), with beta = 1 at the last tick up to t + lag

Two things are added to the textbook. Cells of next to no belief are pruned. And where the belief
may have lost its device, a share of it restarts from the prior, near the likelihood's proposal,
which beta takes as part of the transition. The pass resumes from any checkpoint that it has
handed back.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, Singles, starts_of
from radiofix.kernels.compiled import as_int, inner_kernel, lean_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker import posterior
from radiofix.tracker.likelihoods.emission import (
    MEMORY,
    VECTOR,
    Candidates,
    Likelihood,
    Proposal,
    Tick,
    add_log_likelihood,
    propose,
    summed,
    update,
)
from radiofix.tracker.observations import Ticks
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.posterior import Estimates, summarise
from radiofix.tracker.state_space import StateSpace
from radiofix.tracker.transitions import (
    MODES,
    Sparse,
    Transitions,
    claim,
    predict,
    predict_back,
    release,
)

_MOST_FRAMES, _SPENT_FRAMES = 2048, 8
# The numbers that a frame has beside its cells. The likelihoods' memory follows them.
_LAST_TICK, _TICKS_SEEN, _DISTRUST, _WAS_STILL = range(4)  # These run on through a stay.
_TIME, _DX, _DY, _IS_WALKING, _RESTART_SHARE, _RESTART_SCALE, _OUT_ROW, _NOTES = range(4, 12)


class Belief(NamedTuple):
    """All that the pass knows of a stay at one tick."""

    notes: Floats
    cell: Codes
    mass: Singles  # (cells, modes): alpha


class Resumption(NamedTuple):
    """For each stay: where to start from, and what to hand back."""

    beliefs: Sequence[Belief | None]
    since: Floats  # the time of the first estimate that is wanted
    checkpoint: Ints  # the tick whose belief is wanted, or -1


class _Model(NamedTuple):
    p: Parameters
    space: StateSpace
    transitions: Transitions
    likelihood: Likelihood


class _Frames(NamedTuple):
    """Beliefs end to end: a stay's latest seconds, or one for each stay."""

    notes: Floats  # (frames, notes)
    starts: Ints  # (frames + 1,)
    cell: Codes
    mass: Singles
    emission: Singles  # the likelihood that each cell was weighed by


class _Scratch(NamedTuple):
    sparse: Sparse
    beta: Singles  # (cells, modes)
    candidates: Singles  # (5, cells)
    emission: Singles
    weight: Singles
    layers: Floats


def forward_backward(
    p: Parameters,
    space: StateSpace,
    transitions: Transitions,
    likelihoods: list[Likelihood],
    ticks: Ticks,
    lag_s: float,
    resumption: Resumption | None = None,
) -> tuple[Estimates, list[Belief | None]]:
    """Return estimates, and each stay's belief at its checkpoint.

    Each tick gets an estimate, and so does each second of a short silence that ends within the lag.
    """
    cells, stays, width = len(space.x), len(ticks.stays) - 1, _NOTES + len(likelihoods) * MEMORY
    beliefs, since, checkpoint = resumption or Resumption(
        [None] * stays, np.full(stays, -np.inf), np.full(stays, -1)
    )
    none = Belief(np.zeros(width), np.empty(0, np.int32), np.empty((0, MODES), f32))
    notes, listed, masses = zip(*(belief or none for belief in beliefs), strict=True)
    starts, cell = starts_of(np.array([len(own) for own in listed])), np.concatenate(listed)
    given = _Frames(np.array(notes), starts, cell, np.concatenate(masses), np.ones(len(cell), f32))

    # Room for one more tick and its silence, on every cell. What is not used is never touched.
    room = max(p.history_cells, 8 * cells)
    history = _frames(_MOST_FRAMES + p.longest_move_s, room + p.longest_move_s * cells, width)
    beta, candidates, emission, weight = (
        np.empty(shape, f32) for shape in ((cells, MODES), (5, cells + VECTOR), cells, cells)
    )
    scratch = _Scratch(
        Sparse.over(cells), beta, candidates, emission, weight, np.empty(space.floors + 1)
    )
    rows = np.empty((_most_estimates(ticks, min(lag_s + 1, p.longest_move_s)), posterior.COLUMNS))
    out, kept = Estimates(rows, np.zeros(stays + 1, np.int64)), list[Belief | None]()
    model = _Model(p.record, space, transitions, summed(likelihoods))
    most_saved = len(cell) + room // 8 + cells if (checkpoint >= 0).any() else 0
    while len(kept) < stays:
        saved = _frames(stays, most_saved, width)
        done = _run(
            model, ticks, float(lag_s), given, since, checkpoint, len(kept),
            room, history, scratch, out, saved,
        )  # fmt: skip
        for stay in range(len(kept), done):  # Copies, or one silent stay would keep all the rest.
            own = slice(*saved.starts[stay : stay + 2])
            parts = saved.notes[stay].copy(), saved.cell[own].copy(), saved.mass[own].copy()
            kept.append(Belief(*parts) if own.stop > own.start else None)
    return Estimates(rows[: out.starts[-1]], out.starts), kept


def _frames(frames: int, cells: int, width: int) -> _Frames:
    starts, cell = np.zeros(frames + 1, np.int64), np.empty(cells, np.int32)
    mass, emission = np.empty((cells, MODES), f32), np.empty(cells, f32)
    return _Frames(np.empty((frames, width)), starts, cell, mass, emission)


def _most_estimates(ticks: Ticks, most_a_tick: float) -> int:
    gaps_s = np.diff(ticks.time, prepend=-np.inf)
    gaps_s[ticks.stays[:-1]] = np.inf
    return int(np.clip(np.ceil(gaps_s), 1, most_a_tick).sum())


@lean_kernel
def _run(
    model: _Model,
    ticks: Ticks,
    lag_s: float,
    given: _Frames,
    since: Floats,
    checkpoint: Ints,
    first_stay: int,
    room: int,
    history: _Frames,
    scratch: _Scratch,
    out: Estimates,
    saved: _Frames,
) -> int:
    """Go through the stays for as long as `saved` has room, and return the next one."""
    p, count = model.p, out.starts[first_stay]
    for stay in range(first_stay, len(ticks.stays) - 1):
        if checkpoint[stay] >= 0 and saved.starts[stay] + len(model.space.x) > len(saved.cell):
            return stay
        saved.starts[stay + 1] = saved.starts[stay]
        _copy(given, stay, history, 0)
        frames = pending = as_int(1)  # The frames before `pending` need no more estimates.
        end = ticks.stays[stay + 1]
        for tick in range(ticks.stays[stay], end):
            time, before, last = ticks.time[tick], frames, history.notes[frames - 1]
            gap_s = math.ceil(time) - last[_LAST_TICK] if last[_TICKS_SEEN] else math.inf
            silent = as_int(0 if gap_s == math.inf else min(gap_s, p.longest_move_s) - 1)
            for remaining in range(silent, -1, -1):
                _forward(model, ticks, tick, remaining, gap_s, history, frames, scratch)
                notes, frames = history.notes[frames], frames + 1
                # The seconds that stand for a long silence have no true times, so no estimates.
                is_known = remaining == 0 or (gap_s <= p.longest_move_s and remaining <= lag_s)
                if is_known and notes[_TIME] >= since[stay]:
                    notes[_OUT_ROW], row, count = count, out.rows[count], count + 1
                    row[posterior.TIME], row[posterior.IS_TICK] = notes[_TIME], remaining == 0
            if tick == checkpoint[stay]:
                _copy(history, frames - 1, saved, stay)

            # Estimates are due if the next tick lies beyond their lag, or if the history is full.
            is_full = history.starts[frames] > room or frames >= _MOST_FRAMES
            due = pending if tick + 1 < end else frames
            while due < frames and history.notes[due, _TIME] + lag_s < ticks.time[tick + 1]:
                due += 1
            _backward(
                model, history, pending, frames if is_full else due, frames, scratch, out.rows
            )
            pending = due
            if time % 1:  # A partial tick is no part of what follows.
                frames = pending = before
            if is_full:  # Its last fifth is estimated again, with more of its future.
                pending = max(pending, _last_fifth(history, frames))
            spent = min(pending, frames - 1)
            if is_full or spent >= _SPENT_FRAMES + frames - spent:
                for frame in range(spent, frames):
                    _copy(history, frame, history, frame - spent)
                frames, pending = frames - spent, pending - spent
        out.starts[stay + 1] = count
    return len(ticks.stays) - 1


@inner_kernel
def _forward(
    model: _Model,
    ticks: Ticks,
    tick: int,
    remaining: int,
    gap_s: float,
    history: _Frames,
    frame: int,
    scratch: _Scratch,
) -> None:
    """Write the next frame: a tick's, or that of a silent second so long before it."""
    p, sparse, notes = model.p, scratch.sparse, history.notes[frame]
    for note in range(len(notes)):
        notes[note] = history.notes[frame - 1, note]
    notes[_TIME], notes[_DX], notes[_OUT_ROW] = ticks.time[tick] - remaining, np.nan, -1
    notes[_RESTART_SHARE] = notes[_RESTART_SCALE] = 0
    prune = p.prune * (p.prune_in_silence if remaining and gap_s > p.longest_move_s / 2 else 1)
    if not remaining:
        notes[_LAST_TICK], notes[_TICKS_SEEN] = math.ceil(notes[_TIME]), notes[_TICKS_SEEN] + 1
        notes[_DX], notes[_DY] = ticks.step[tick, 0], ticks.step[tick, 1]
        # One second's movement may be a jump from one scan to the next. Two make a walk.
        speed = math.hypot(notes[_DX], notes[_DY])
        notes[_IS_WALKING] = speed <= p.fastest_m_s and not notes[_WAS_STILL]
        notes[_WAS_STILL] = speed == 0
    rows = slice(history.starts[frame - 1], history.starts[frame])
    cell, mass, least = history.cell[rows], history.mass[rows], prune * p.least_move
    believed = predict(model.space, model.transitions, notes[_DX:], cell, mass, least, sparse)
    if remaining or not ticks.heard[tick]:
        release(sparse, believed)
        for i in range(believed):
            scratch.emission[i] = 1
        _condition(believed, prune, scratch, history, frame)
        return

    restart = 1.0
    if gap_s < math.inf:
        restart = (1 - math.exp(-max(gap_s - p.longest_move_s, 0) / p.restart_in_silence_s)) / 2
    now = Tick(tick, notes[_LAST_TICK], notes[_DISTRUST] > p.restart_at)
    if now.is_lost:
        restart, notes[_DISTRUST] = max(restart, p.restart_share), 0
    proposal = propose(model.likelihood, tick, sparse.cell[:0])
    if restart:
        believed = _restart(model, proposal, restart, sparse, believed, notes)
    used = believed
    for probe in proposal.probes:
        used = claim(sparse, used, as_int(probe))
    release(sparse, used)

    cells, emission = _candidates(model.space, sparse.cell[:used], scratch), scratch.emission
    for i in range(used):
        emission[i] = 0
    add_log_likelihood(model.likelihood, now, cells, notes[_NOTES:], emission)
    best_believed = best = emission[0]
    for i in range(used):
        best = max(best, emission[i])
        best_believed = best if i < believed else best_believed
    # Distrust grows while the probes, which the belief has given up, explain the evidence better.
    notes[_DISTRUST] = max(notes[_DISTRUST] + best - best_believed - p.restart_fades, 0)
    for i in range(believed):
        emission[i] = math.exp(max(emission[i] - best_believed, f32(-30)))
    _condition(believed, prune, scratch, history, frame)
    update(model.likelihood, now, cells, scratch.weight[:believed], notes[_NOTES:])


@inner_kernel
def _candidates(space: StateSpace, cell: Codes, scratch: _Scratch) -> Candidates:
    n, rows = -(-len(cell) // VECTOR) * VECTOR, scratch.candidates
    cells = Candidates(cell, rows[0][:n], rows[1][:n], rows[2][:n], rows[3][:n], rows[4][:n])
    for i in range(n):
        c = cell[min(i, len(cell) - 1)]
        cells.x[i], cells.y[i], cells.z[i] = space.x[c], space.y[c], space.z[c]
        cells.storey[i], cells.outside[i] = space.storey[c], space.layer[c] == space.floors
    return cells


@inner_kernel
def _restart(
    model: _Model, near: Proposal, share: float, sparse: Sparse, used: int, notes: Floats
) -> int:
    """Spread a share of the belief by the prior, over its own cells and the proposed ones."""
    space, initial, x, y = model.space, model.transitions.initial, f32(near.x), f32(near.y)
    for cell in range(len(space.x)):
        if (space.x[cell] - x) ** 2 + (space.y[cell] - y) ** 2 < near.reach_m**2:
            used = claim(sparse, used, cell)
    for probe in near.probes:  # The point may be far from every floor.
        used = claim(sparse, used, as_int(probe))
    total = 0.0
    for i in range(used):
        total += space.prior[sparse.cell[i]]
    for i in range(used):
        seed = f32(share / total * space.prior[sparse.cell[i]])
        for mode in range(MODES):
            sparse.mass[i, mode] = sparse.mass[i, mode] * f32(1 - share) + seed * initial[mode]
    notes[_RESTART_SHARE], notes[_RESTART_SCALE] = share, share / total
    return used


@inner_kernel
def _condition(used: int, prune: float, scratch: _Scratch, history: _Frames, frame: int) -> None:
    """Make a frame of the prediction times the emission, normalised, without its faintest cells.

    Each predicted cell's posterior is left in the scratch's weights.
    """
    sparse, emission, weight = scratch.sparse, scratch.emission, scratch.weight
    peak = total = f32(0)
    for i in range(used):
        own = f32(0)
        for mode in range(MODES):
            own += sparse.mass[i, mode]
        weight[i] = own * emission[i]
        peak, total = max(peak, weight[i]), total + weight[i]
    kept = np.uint64(history.starts[frame])
    for i in range(used):
        weight[i] = weight[i] / total if weight[i] > peak * prune else 0
        if weight[i]:
            scale = emission[i] / total
            for mode in range(MODES):
                history.mass[kept, mode] = sparse.mass[i, mode] * scale
            history.cell[kept], history.emission[kept] = sparse.cell[i], emission[i]
            kept += np.uint64(1)
    history.starts[frame + 1] = kept


@inner_kernel
def _backward(
    model: _Model,
    history: _Frames,
    first: int,
    end: int,
    frames: int,
    scratch: _Scratch,
    out: Floats,
) -> None:
    """Run back from the latest frame, and write the estimates of those from `first` to `end`."""
    while first < end and history.notes[first, _OUT_ROW] < 0:
        first += 1
    beta, gamma = scratch.beta, scratch.sparse.mass
    for frame in range(frames - 1, first - 1 if first < end else frames, -1):
        rows, notes = slice(history.starts[frame], history.starts[frame + 1]), history.notes[frame]
        cell, mass = history.cell[rows], history.mass[rows]
        if frame < frames - 1:
            _step_back(model, history, frame, frame == frames - 2, scratch)
        if frame >= end or notes[_OUT_ROW] < 0:
            continue
        if frame < frames - 1:
            for i in range(len(cell)):
                for mode in range(MODES):
                    gamma[i, mode] = beta[i, mode] * mass[i, mode]
            mass = gamma
        row, velocity = out[int(notes[_OUT_ROW])], model.transitions.gaits.velocity
        memory, weight, layers = notes[_NOTES:], scratch.weight, scratch.layers
        summarise(model.space, velocity, model.likelihood, cell, mass, memory, weight, layers, row)
        if not math.isnan(notes[_DX]):  # The modes are no gaits, and the step tells the motion.
            row[posterior.VX] = notes[_DX] * notes[_IS_WALKING]
            row[posterior.VY] = notes[_DY] * notes[_IS_WALKING]
            row[posterior.MOVING] = notes[_IS_WALKING] > 0 or not notes[_WAS_STILL]


@inner_kernel
def _step_back(
    model: _Model, history: _Frames, frame: int, from_last: bool, scratch: _Scratch
) -> None:
    """Turn the next frame's beta into this frame's."""
    sparse, beta, notes = scratch.sparse, scratch.beta, history.notes[frame + 1]
    first, later, end = history.starts[frame], history.starts[frame + 1], history.starts[frame + 2]
    restarted, seed, initial = f32(0), f32(notes[_RESTART_SCALE]), model.transitions.initial
    for i in range(end - later):
        there, emission = history.cell[later + i], history.emission[later + i]
        sparse.cell[i], sparse.row[there] = there, i
        for mode in range(MODES):
            sparse.mass[i, mode] = emission if from_last else beta[i, mode] * emission
        if seed:
            for mode in range(MODES):
                restarted += seed * model.space.prior[there] * initial[mode] * sparse.mass[i, mode]
    cell = history.cell[first:later]
    predict_back(model.space, model.transitions, notes[_DX:], sparse, cell, beta)
    release(sparse, end - later)
    total, kept = f32(1e-30), f32(1 - notes[_RESTART_SHARE])
    for i in range(len(cell)):
        for mode in range(MODES):
            beta[i, mode] = beta[i, mode] * kept + restarted
            total += beta[i, mode]
    # The least beta keeps products clear of zero and of slow, subnormal numbers.
    scale = f32(1) / total
    for i in range(len(cell)):
        for mode in range(MODES):
            beta[i, mode] = beta[i, mode] * scale + f32(1e-15)


@inner_kernel
def _last_fifth(history: _Frames, frames: int) -> int:
    first = frames
    while history.starts[first - 1] > 0.8 * history.starts[frames] and first > 0.8 * frames:
        first -= 1
    return first


@inner_kernel
def _copy(source: _Frames, frame: int, target: _Frames, to: int) -> None:
    """Copy a frame to the end of the target's first frames."""
    rows = slice(source.starts[frame], source.starts[frame + 1])
    cell, mass, emission = source.cell[rows], source.mass[rows], source.emission[rows]
    for note in range(target.notes.shape[1]):
        target.notes[to, note] = source.notes[frame, note]
    first = np.uint64(target.starts[to])
    for i in range(np.uint64(len(cell))):
        target.cell[first + i], target.emission[first + i] = cell[i], emission[i]
        for mode in range(MODES):
            target.mass[first + i, mode] = mass[i, mode]
    target.starts[to + 1] = target.starts[to] + len(cell)
