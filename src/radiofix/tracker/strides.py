"""A second of measured movement, forward and backward.

A phone's heading and step length are off by amounts that last. So while steps are measured, the
belief's gaits stand for guesses at those two errors instead, and the map and signals choose.
"""

import math
from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Singles
from radiofix.kernels.compiled import as_int, inner_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker.gaits import FIRST_GUESS, GAITS, HEADINGS
from radiofix.tracker.grid import PORTALS, Grid
from radiofix.tracker.motion import Sheet, claim

_TURNS_DEG, _SCALES = (5, -5, 11, -11, 18, -18, 28, -28), (0.9, 1.1)
GUESSES = np.array([1, 1, *(s * np.exp(1j * math.radians(t)) for s in _SCALES for t in _TURNS_DEG)])
REDRAW = 0.03  # the chance, each second, that the errors change
BUMP = 0.2
_TAPS = 4
_WAY_OF = np.zeros((3, 3), np.int64)
_WAY_OF[*(HEADINGS + 1).T] = np.arange(len(HEADINGS))


class Stencil(NamedTuple):
    """Each guess ends between four cells. Guesses share most of them."""

    offset: Codes  # (gaits * 4, 2): the distinct ones, in cells
    tap: Codes  # (gaits, 4): which offset
    share: Singles  # (gaits, 4)
    end: Codes  # for the cell at hand, where each offset ends
    chance: Singles  # and what survives of it


def new_stencil() -> Stencil:
    most, shape = GAITS * _TAPS, (GAITS, _TAPS)
    offset, tap, end = (np.empty(size, np.int32) for size in ((most, 2), shape, most))
    return Stencil(offset, tap, np.empty(shape, f32), end, np.empty(most, f32))


@inner_kernel
def stride(
    grid: Grid, dx: float, dy: float, cell: Codes, mass: Singles, stencil: Stencil, sheet: Sheet
) -> int:
    """Write the belief after a measured move on the sheet, and return the number of its rows."""
    offsets, used = _lay(stencil, dx / grid.cell_m, dy / grid.cell_m), as_int(0)
    portals = PORTALS * (dx != 0 or dy != 0)  # Nobody changes floors standing still.
    for i in range(len(cell)):
        total = f32(0)
        for guess in range(GAITS):
            total += mass[i, guess]
        _walk(grid, stencil, offsets, cell[i])
        for k in range(offsets):
            used = claim(sheet, used, as_int(stencil.end[k]))
        for guess in range(GAITS):
            leaving = mass[i, guess] * f32(1 - REDRAW) + total * f32(REDRAW) * FIRST_GUESS[guess]
            for tap in range(_TAPS):
                k = stencil.tap[guess, tap]
                share = stencil.share[guess, tap] * stencil.chance[k]
                sheet.mass[sheet.row[stencil.end[k]], guess] += leaving * share
        for way in range(portals):
            chance, there = grid.portal_chance[cell[i], way], grid.portal[cell[i], way]
            if chance > 0:
                used = claim(sheet, used, as_int(there))
                for guess in range(GAITS):
                    sheet.mass[sheet.row[there], guess] += mass[i, guess] * chance
    return used


@inner_kernel
def stride_back(
    grid: Grid, dx: float, dy: float, sheet: Sheet, cell: Codes, stencil: Stencil, worth: Singles
) -> None:
    """The transpose of `stride`."""
    offsets = _lay(stencil, dx / grid.cell_m, dy / grid.cell_m)
    portals = PORTALS * (dx != 0 or dy != 0)
    for i in range(len(cell)):
        _walk(grid, stencil, offsets, cell[i])
        redrawn = f32(0)
        for guess in range(GAITS):
            ahead = f32(0)
            for tap in range(_TAPS):
                k = stencil.tap[guess, tap]
                row = sheet.row[stencil.end[k]]
                if row >= 0:
                    ahead += sheet.mass[row, guess] * stencil.share[guess, tap] * stencil.chance[k]
            worth[i, guess] = ahead * f32(1 - REDRAW)
            redrawn += ahead * f32(REDRAW) * FIRST_GUESS[guess]
        for guess in range(GAITS):
            worth[i, guess] += redrawn
        for way in range(portals):
            row = sheet.row[grid.portal[cell[i], way]]
            if row >= 0:
                for guess in range(GAITS):
                    worth[i, guess] += sheet.mass[row, guess] * grid.portal_chance[cell[i], way]


@inner_kernel
def _lay(stencil: Stencil, dx: float, dy: float) -> int:
    """Spread each guess at a move, given in cells, bilinearly. Return the number of offsets."""
    offsets = 0
    for guess in range(GAITS):
        moved = complex(dx, dy) * GUESSES[guess]
        for tap in range(_TAPS):
            # A move of whole cells gives its idle taps no share, and no offset of their own.
            x = math.ceil(moved.real) if tap % 2 else math.floor(moved.real)
            y = math.ceil(moved.imag) if tap // 2 else math.floor(moved.imag)
            past_x, past_y = moved.real % 1, moved.imag % 1
            share = (past_x if tap % 2 else 1 - past_x) * (past_y if tap // 2 else 1 - past_y)
            k = 0
            while k < offsets and (stencil.offset[k, 0] != x or stencil.offset[k, 1] != y):
                k += 1
            stencil.offset[k, 0], stencil.offset[k, 1], offsets = x, y, max(offsets, k + 1)
            stencil.tap[guess, tap], stencil.share[guess, tap] = k, share
    return offsets


@inner_kernel
def _walk(grid: Grid, stencil: Stencil, offsets: int, start: int) -> None:
    """Follow each offset from a cell, neighbour by neighbour, as far as the way is free."""
    for k in range(offsets):
        to_x, to_y = stencil.offset[k, 0], stencil.offset[k, 1]
        cell, x, y, hops = start, 0, 0, max(abs(to_x), abs(to_y))
        stencil.chance[k] = 1
        for hop in range(1, hops + 1):
            next_x, next_y = round(to_x * hop / hops), round(to_y * hop / hops)
            ahead = grid.neighbour[cell, _WAY_OF[next_x - x + 1, next_y - y + 1]]
            if ahead < 0:
                stencil.chance[k] = BUMP
                break
            cell, x, y = ahead, next_x, next_y
        stencil.end[k] = cell
