"""One second of movement, forward for the belief and backward for the smoother."""

from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Singles
from radiofix.kernels.compiled import as_int, inner_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker.gaits import BACKWARD, GAITS, MOVING, ONWARD, STILL, change
from radiofix.tracker.grid import PORTALS, Grid


class Sheet(NamedTuple):
    """Room for a belief on any of the grid's cells. Only its first rows are in use."""

    cell: Codes  # (cells,)
    mass: Singles  # (cells, gaits)
    row: Codes  # of each cell; -1 throughout between steps
    spare: Singles  # (1, gaits)


def new_sheet(cells: int) -> Sheet:
    mass, spare = (np.empty((rows, GAITS), np.float32) for rows in (cells, 1))
    return Sheet(np.empty(cells, np.int32), mass, np.full(cells, -1, np.int32), spare)


@inner_kernel
def claim(sheet: Sheet, used: int, cell: int) -> int:
    """Give a cell an empty row if it has none. Return the number of rows in use."""
    if sheet.row[cell] >= 0:
        return used
    sheet.row[cell], sheet.cell[used] = used, cell
    for gait in range(GAITS):
        sheet.mass[used, gait] = 0
    return used + 1


@inner_kernel
def release(sheet: Sheet, used: int) -> None:
    for i in range(used):
        sheet.row[sheet.cell[i]] = -1


@inner_kernel
def move(grid: Grid, cell: Codes, mass: Singles, faint: float, sheet: Sheet) -> int:
    """Write the belief a second later on the sheet, and return the number of its rows.

    A move of less than `faint` is dropped, which keeps the belief from spreading thin.
    """
    # Flat arrays and unsigned indices leave the inner loop nothing to look up but its cells.
    hop, hop_chance, into = grid.hop.flat, grid.hop_chance.flat, sheet.mass.flat
    used, row, mixed, least = as_int(0), sheet.row, sheet.spare, f32(faint)
    for own in cell:
        used = claim(sheet, used, as_int(own))
    for i in range(len(cell)):
        here = np.uint32(cell[i])
        change(mass, i, ONWARD, mixed, 0)
        for gait in range(STILL):
            sheet.mass[i, gait] += mixed[0, gait]
        walking = f32(0)
        for gait in range(MOVING):
            leaving = mixed[0, STILL + gait]
            walking += leaving
            if leaving > least:
                for tap in range(2):
                    k = np.uint32(2 * (here * MOVING + gait) + tap)
                    if row[hop[k]] < 0:
                        used = claim(sheet, used, as_int(hop[k]))
                    into[np.uint32(row[hop[k]] * GAITS + STILL + gait)] += leaving * hop_chance[k]
        for way in range(PORTALS):
            chance, there = grid.portal_chance[here, way], grid.portal[here, way]
            if walking * chance > least:
                used = claim(sheet, used, as_int(there))
                for gait in range(STILL, GAITS):
                    sheet.mass[row[there], gait] += mixed[0, gait] * chance
    return used


@inner_kernel
def move_back(grid: Grid, sheet: Sheet, cell: Codes, worth: Singles) -> None:
    """The transpose of `move`: from the worth of the sheet's states, that of a second before."""
    ahead = sheet.spare
    for i in range(len(cell)):
        here = np.uint32(cell[i])
        for gait in range(STILL):
            ahead[0, gait] = sheet.mass[sheet.row[here], gait] if sheet.row[here] >= 0 else 0
        for gait in range(MOVING):
            total = f32(0)
            for tap in range(2):
                row = sheet.row[grid.hop[here, gait, tap]]
                if row >= 0:
                    total += (
                        sheet.mass[np.uint32(row), STILL + gait] * grid.hop_chance[here, gait, tap]
                    )
            ahead[0, STILL + gait] = total
        for way in range(PORTALS):
            chance, row = grid.portal_chance[here, way], sheet.row[grid.portal[here, way]]
            if chance > 0 and row >= 0:
                for gait in range(STILL, GAITS):
                    ahead[0, gait] += sheet.mass[row, gait] * chance
        change(ahead, 0, BACKWARD, worth, i)
