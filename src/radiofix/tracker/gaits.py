"""How a device is moving: parked, pausing, or going one of eight ways at one of two speeds.

Chances are for one second.
"""

import numpy as np

from radiofix.kernels.arrays import Singles
from radiofix.kernels.compiled import inlined
from radiofix.kernels.vector_math import f32

HEADINGS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
PARKED, PAUSING, STILL = 0, 1, 2
WAYS = len(HEADINGS)
MOVING = 2 * WAYS
GAITS = STILL + MOVING

_UNIT = HEADINGS / np.hypot(*HEADINGS.T)[:, None]
VELOCITY = np.vstack((np.zeros((STILL, 2)), 0.4 * _UNIT, 1.2 * _UNIT)).astype(np.float32)
FIRST_GUESS = np.array([0.3 / STILL] * STILL + [0.7 / MOVING] * MOVING, np.float32)

TURN = 0.03  # by 45 degrees, to each side
VEER = 0.02 / WAYS  # to each heading
SHIFT = 0.02  # to the other speed
_STOP, _GO, _PARK, _UNPARK = 1 / 40, 1 / 5, 1 / 50, 1 / 150
KEEP = 1 - 2 * TURN - WAYS * VEER - SHIFT - _STOP
# From parked, pausing and moving (rows) to parked, pausing and each moving gait (columns).
ONWARD = np.array(
    [[1 - _UNPARK, 0, _UNPARK / MOVING], [_PARK, 1 - _PARK - _GO, _GO / MOVING], [0, _STOP, 0]],
    np.float32,
)
BACKWARD = ONWARD.T.copy()


@inlined
def change(mass: Singles, i: int, coupling: Singles, out: Singles, j: int) -> None:
    """Mix the gaits of row `i` into row `j`. Turns are symmetric, so only `coupling` has a way."""
    parked, pausing = mass[i, PARKED], mass[i, PAUSING]
    slow = brisk = f32(0)
    for way in range(WAYS):
        slow, brisk = slow + mass[i, STILL + way], brisk + mass[i, STILL + WAYS + way]
    starting = parked * coupling[0, 2] + pausing * coupling[1, 2]
    for gait in range(STILL):
        staying = parked * coupling[0, gait] + pausing * coupling[1, gait]
        out[j, gait] = staying + (slow + brisk) * coupling[2, gait]
    slow, brisk = f32(VEER) * slow + starting, f32(VEER) * brisk + starting
    for way in range(WAYS):
        own, left, right = STILL + way, STILL + (way + 1) % WAYS, STILL + (way + WAYS - 1) % WAYS
        a, a_sides = mass[i, own], mass[i, left] + mass[i, right]
        b, b_sides = mass[i, own + WAYS], mass[i, left + WAYS] + mass[i, right + WAYS]
        out[j, own] = f32(KEEP) * a + f32(TURN) * a_sides + f32(SHIFT) * b + slow
        out[j, own + WAYS] = f32(KEEP) * b + f32(TURN) * b_sides + f32(SHIFT) * a + brisk
