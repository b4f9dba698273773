"""The transition: one second of movement, by gaits or by measured steps.

A state is a cell and a mode. With A the transition matrix,

    predict:       p(s') = sum over s of alpha(s) A(s, s')
    predict_back:  beta(s) = sum over s' of A(s, s') beta'(s') p(observations | s')
    A((cell, mode), (cell', mode')) = P(mode' | mode) P(cell' | cell, mode')

With no steps, the mode is a gait: parked, pausing, or going one of eight ways at one of two speeds.
With steps, it is a guess at their errors of heading and length, which last. A move that meets a
wall stops there and loses some of its mass.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from radiofix.kernels.arrays import Codes, Floats, Indices, Singles
from radiofix.kernels.compiled import as_int, inlined, inner_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.state_space import HEADINGS, PORTALS, WAYS, StateSpace

PARKED, PAUSING = range(2)
STILL, MOVING = 2, 2 * WAYS  # how many gaits are
MODES = STILL + MOVING
_TAPS = 4  # the cells that a measured step ends between
_WAY_OF = np.zeros((3, 3), np.int64)
_WAY_OF[*(HEADINGS + 1).T] = np.arange(WAYS)


class Gaits(NamedTuple):
    velocity: Singles  # (modes, 2)
    # From parked, pausing and moving (rows) to parked, pausing and each moving gait (columns).
    onward: Singles
    backward: Singles  # its transpose
    keep: np.float32
    turn: np.float32
    veer: np.float32
    change_speed: np.float32
    hop: Indices  # (cells, moving gaits, 2): where a second's walk ends, short and long
    hop_chance: Singles


class MeasuredSteps(NamedTuple):
    errors: NDArray[np.complex128]  # (modes,): what each multiplies a step by
    redraw: np.float32
    bump: np.float32


class Transitions(NamedTuple):
    initial: Singles  # (modes,)
    gaits: Gaits
    steps: MeasuredSteps

    @classmethod
    def of(cls, space: StateSpace, p: Parameters) -> Self:
        still, unit = p.initially_still, HEADINGS / np.hypot(*HEADINGS.T)[:, None]
        velocity = np.vstack(
            (np.zeros((STILL, 2)), p.slow_m_s * unit, p.brisk_m_s * unit), dtype=f32
        )
        onward = np.array(
            [
                [1 - p.unpark, 0, p.unpark / MOVING],
                [p.park, 1 - p.park - p.walk_on, p.walk_on / MOVING],
                [0, p.pause, 0],
            ],
            f32,
        )
        keep = 1 - 2 * p.turn - p.veer - p.change_speed - p.pause
        chances = f32(keep), f32(p.turn), f32(p.veer / WAYS), f32(p.change_speed)
        angles = [p.heading_error_1_deg, p.heading_error_2_deg]
        angles += [p.heading_error_3_deg, p.heading_error_4_deg]
        turns = np.exp(1j * np.radians(np.outer(angles, [1, -1]).ravel()))
        errors = np.r_[np.ones(STILL), (1 - p.length_error) * turns, (1 + p.length_error) * turns]
        return cls(
            np.array([still / STILL] * STILL + [(1 - still) / MOVING] * MOVING, f32),
            Gaits(velocity, onward, onward.T.copy(), *chances, *_hops(space, velocity, p.bump)),
            MeasuredSteps(errors, f32(p.redraw_errors), f32(p.step_bump)),
        )


def _hops(space: StateSpace, velocity: Singles, bump: float) -> tuple[Indices, Singles]:
    """Split each gait's second between the whole numbers of cells on either side of it."""
    cells = len(space.x)
    hop, chance = np.empty((cells, MOVING, 2), np.uint32), np.empty((cells, MOVING, 2), f32)
    for gait, speed_m_s in enumerate(np.abs(velocity[STILL:]).max(axis=1)):
        whole, part = np.divmod(speed_m_s / space.cell_m.astype(f32)[space.layer], 1)
        for tap, share in enumerate((1 - part, part)):
            cell, barred = np.arange(cells), np.zeros(cells, bool)
            for step in range(int(whole.max()) + tap):
                ahead, going = space.neighbour[cell, gait % WAYS], step < whole + tap
                barred |= going & (ahead < 0)
                cell = np.where(going & ~barred, ahead, cell)
            hop[:, gait, tap], chance[:, gait, tap] = cell, share * np.where(barred, bump, 1)
    return hop, chance


class Sparse(NamedTuple):
    """A value for each mode of some cells, in its first rows; and a transition's scratch space."""

    cell: Codes  # (cells,)
    mass: Singles  # (cells, modes)
    row: Codes  # of each cell; -1 throughout between steps
    mixed: Singles  # (1, modes)
    # Each guess at a measured step ends between four cells. Guesses share most of them.
    offset: Codes  # (modes * 4, 2): the distinct ones, in cells
    tap: Codes  # (modes, 4): which offset
    share: Singles  # (modes, 4)
    end: Codes  # for the cell at hand, where each offset ends
    survives: Singles

    @classmethod
    def over(cls, cells: int) -> Self:
        most, taps = MODES * _TAPS, (MODES, _TAPS)
        cell, offset, tap, end = (np.empty(n, np.int32) for n in (cells, (most, 2), taps, most))
        mass, mixed, share, survives = (
            np.empty(n, f32) for n in ((cells, MODES), (1, MODES), taps, most)
        )
        return cls(
            cell, mass, np.full(cells, -1, np.int32), mixed, offset, tap, share, end, survives
        )


@inner_kernel
def claim(sparse: Sparse, used: int, cell: int) -> int:
    """Give a cell an empty row if it has none. Return the number of rows in use."""
    if sparse.row[cell] >= 0:
        return used
    sparse.row[cell], sparse.cell[used] = used, cell
    for mode in range(MODES):
        sparse.mass[used, mode] = 0
    return used + 1


@inner_kernel
def release(sparse: Sparse, used: int) -> None:
    for i in range(used):
        sparse.row[sparse.cell[i]] = -1


@inner_kernel
def predict(
    space: StateSpace,
    transitions: Transitions,
    step: Floats,
    cell: Codes,
    mass: Singles,
    least: float,
    out: Sparse,
) -> int:
    """Write the belief a second later, and return the number of its rows.

    `step` is NaN unless it was measured. A gait's move of less than `least` is dropped.
    """
    if math.isnan(step[0]):
        return _by_gaits(space, transitions.gaits, cell, mass, f32(least), out)
    return _by_step(space, transitions, step, cell, mass, out)


@inner_kernel
def predict_back(
    space: StateSpace,
    transitions: Transitions,
    step: Floats,
    later: Sparse,
    cell: Codes,
    out: Singles,
) -> None:
    """The transpose of `predict`: from values of the later states, those of some cells'."""
    if math.isnan(step[0]):
        _back_by_gaits(space, transitions.gaits, later, cell, out)
    else:
        _back_by_step(space, transitions, step, later, cell, out)


@inlined
def _change_gaits(
    gaits: Gaits, onward: Singles, mass: Singles, i: int, out: Singles, j: int
) -> None:
    """Mix the gaits of row `i` into row `j`. Turns are symmetric, so only `onward` has a way."""
    parked, pausing = mass[i, PARKED], mass[i, PAUSING]
    slow = brisk = f32(0)
    for way in range(WAYS):
        slow, brisk = slow + mass[i, STILL + way], brisk + mass[i, STILL + WAYS + way]
    starting = parked * onward[0, 2] + pausing * onward[1, 2]
    for gait in range(STILL):
        staying = parked * onward[0, gait] + pausing * onward[1, gait]
        out[j, gait] = staying + (slow + brisk) * onward[2, gait]
    slow, brisk = gaits.veer * slow + starting, gaits.veer * brisk + starting
    for way in range(WAYS):
        own, left, right = STILL + way, STILL + (way + 1) % WAYS, STILL + (way + WAYS - 1) % WAYS
        a, a_sides = mass[i, own], mass[i, left] + mass[i, right]
        b, b_sides = mass[i, own + WAYS], mass[i, left + WAYS] + mass[i, right + WAYS]
        out[j, own] = gaits.keep * a + gaits.turn * a_sides + gaits.change_speed * b + slow
        out[j, own + WAYS] = gaits.keep * b + gaits.turn * b_sides + gaits.change_speed * a + brisk


@inner_kernel
def _by_gaits(
    space: StateSpace, gaits: Gaits, cell: Codes, mass: Singles, least: np.float32, out: Sparse
) -> int:
    # Flat arrays and unsigned indices leave the inner loop nothing to look up but its cells.
    hop, hop_chance, into = gaits.hop.flat, gaits.hop_chance.flat, out.mass.flat
    used, row, mixed = as_int(0), out.row, out.mixed
    for own in cell:
        used = claim(out, used, as_int(own))
    for i in range(len(cell)):
        here = np.uint32(cell[i])
        _change_gaits(gaits, gaits.onward, mass, i, mixed, 0)
        for gait in range(STILL):
            out.mass[i, gait] += mixed[0, gait]
        walking = f32(0)
        for gait in range(MOVING):
            leaving = mixed[0, STILL + gait]
            walking += leaving
            if leaving > least:
                for tap in range(2):
                    k = np.uint32(2 * (here * MOVING + gait) + tap)
                    if row[hop[k]] < 0:
                        used = claim(out, used, as_int(hop[k]))
                    into[np.uint32(row[hop[k]] * MODES + STILL + gait)] += leaving * hop_chance[k]
        for way in range(PORTALS):
            chance, there = space.portal_chance[here, way], space.portal[here, way]
            if walking * chance > least:
                used = claim(out, used, as_int(there))
                for gait in range(STILL, MODES):
                    out.mass[row[there], gait] += mixed[0, gait] * chance
    return used


@inner_kernel
def _back_by_gaits(
    space: StateSpace, gaits: Gaits, later: Sparse, cell: Codes, out: Singles
) -> None:
    ahead, backward = later.mixed, gaits.backward
    for i in range(len(cell)):
        here = np.uint32(cell[i])
        for gait in range(STILL):
            ahead[0, gait] = later.mass[later.row[here], gait] if later.row[here] >= 0 else 0
        for gait in range(MOVING):
            total = f32(0)
            for tap in range(2):
                row = later.row[gaits.hop[here, gait, tap]]
                chance = gaits.hop_chance[here, gait, tap]
                if row >= 0:
                    total += later.mass[np.uint32(row), STILL + gait] * chance
            ahead[0, STILL + gait] = total
        for way in range(PORTALS):
            chance, row = space.portal_chance[here, way], later.row[space.portal[here, way]]
            if chance > 0 and row >= 0:
                for gait in range(STILL, MODES):
                    ahead[0, gait] += later.mass[row, gait] * chance
        _change_gaits(gaits, backward, ahead, 0, out, i)


@inner_kernel
def _by_step(
    space: StateSpace,
    transitions: Transitions,
    step: Floats,
    cell: Codes,
    mass: Singles,
    out: Sparse,
) -> int:
    steps, used = transitions.steps, as_int(0)
    offsets = _spread(space, steps, step, out)
    portals = PORTALS * (step[0] != 0 or step[1] != 0)  # Nobody changes floors standing still.
    for i in range(len(cell)):
        total = f32(0)
        for guess in range(MODES):
            total += mass[i, guess]
        _walk(space, steps, offsets, cell[i], out)
        for k in range(offsets):
            used = claim(out, used, as_int(out.end[k]))
        for guess in range(MODES):
            redrawn = total * steps.redraw * transitions.initial[guess]
            leaving = mass[i, guess] * (f32(1) - steps.redraw) + redrawn
            for tap in range(_TAPS):
                k = out.tap[guess, tap]
                share = out.share[guess, tap] * out.survives[k]
                out.mass[out.row[out.end[k]], guess] += leaving * share
        for way in range(portals):
            chance, there = space.portal_chance[cell[i], way], space.portal[cell[i], way]
            if chance > 0:
                used = claim(out, used, as_int(there))
                for guess in range(MODES):
                    out.mass[out.row[there], guess] += mass[i, guess] * chance
    return used


@inner_kernel
def _back_by_step(
    space: StateSpace,
    transitions: Transitions,
    step: Floats,
    later: Sparse,
    cell: Codes,
    out: Singles,
) -> None:
    steps = transitions.steps
    offsets = _spread(space, steps, step, later)
    portals = PORTALS * (step[0] != 0 or step[1] != 0)
    for i in range(len(cell)):
        _walk(space, steps, offsets, cell[i], later)
        redrawn = f32(0)
        for guess in range(MODES):
            ahead = f32(0)
            for tap in range(_TAPS):
                k = later.tap[guess, tap]
                row = later.row[later.end[k]]
                if row >= 0:
                    ahead += later.mass[row, guess] * later.share[guess, tap] * later.survives[k]
            out[i, guess] = ahead * (f32(1) - steps.redraw)
            redrawn += ahead * steps.redraw * transitions.initial[guess]
        for guess in range(MODES):
            out[i, guess] += redrawn
        for way in range(portals):
            row = later.row[space.portal[cell[i], way]]
            if row >= 0:
                for guess in range(MODES):
                    out[i, guess] += later.mass[row, guess] * space.portal_chance[cell[i], way]


@inner_kernel
def _spread(space: StateSpace, steps: MeasuredSteps, step: Floats, out: Sparse) -> int:
    """Share each guess at a step bilinearly among four cells. Return the number of offsets."""
    offsets, measured = 0, complex(step[0] / space.cell_m[0], step[1] / space.cell_m[0])
    for guess in range(MODES):
        moved = measured * steps.errors[guess]
        for tap in range(_TAPS):
            # A move of whole cells gives its idle taps no share, and no offset of their own.
            x = math.ceil(moved.real) if tap % 2 else math.floor(moved.real)
            y = math.ceil(moved.imag) if tap // 2 else math.floor(moved.imag)
            past_x, past_y = moved.real % 1, moved.imag % 1
            share = (past_x if tap % 2 else 1 - past_x) * (past_y if tap // 2 else 1 - past_y)
            k = 0
            while k < offsets and (out.offset[k, 0] != x or out.offset[k, 1] != y):
                k += 1
            out.offset[k, 0], out.offset[k, 1], offsets = x, y, max(offsets, k + 1)
            out.tap[guess, tap], out.share[guess, tap] = k, share
    return offsets


@inner_kernel
def _walk(space: StateSpace, steps: MeasuredSteps, offsets: int, start: int, out: Sparse) -> None:
    """Follow each offset from a cell, neighbour by neighbour, as far as the way is free."""
    for k in range(offsets):
        to_x, to_y = out.offset[k, 0], out.offset[k, 1]
        cell, x, y, hops = start, 0, 0, max(abs(to_x), abs(to_y))
        out.survives[k] = 1
        for hop in range(1, hops + 1):
            next_x, next_y = round(to_x * hop / hops), round(to_y * hop / hops)
            ahead = space.neighbour[cell, _WAY_OF[next_x - x + 1, next_y - y + 1]]
            if ahead < 0:
                out.survives[k] = steps.bump
                break
            cell, x, y = ahead, next_x, next_y
        out.end[k] = cell
