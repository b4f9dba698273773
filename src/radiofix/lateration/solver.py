"""Lateration in dB with unknown transmit power (equations 4 and 5 of the lateration paper).

Seen from a position p, anchor i implies the power u_i = rssi_i + n_i 10 log10 |p - a_i|. The best
power is the mean of these, so equation 5 is their sum of squares about that mean, and Newton's
method runs in two dimensions.
"""

import math

import numpy as np

from radiofix.data.packets import Packets
from radiofix.kernels.arrays import Codes, Floats, Ints
from radiofix.kernels.compiled import inner_kernel, vector_kernel
from radiofix.lateration.centroid import weighted_centroid
from radiofix.lateration.regression import NEAREST_M
from radiofix.path_loss import loss_db, slope_of
from radiofix.site.layout import Layout

_MAX_STEPS = 60
_CONVERGED_M = 5e-3
_LANES = 8  # of the widest vectors
_X, _Y, _RISE2, _SLOPE, _LEVEL = range(5)

# Half the loss, its gradient (x, y) and its Hessian (xx, xy, yy).
Expansion = tuple[float, float, float, float, float, float]


def laterate(
    packets: Packets, layout: Layout, *, exponent: Floats, gain_db: Floats
) -> tuple[Floats, Codes]:
    """Return each packet's position within its floor's bounds, and that floor.

    `exponent` and `gain_db` have a value for each anchor. Fewer than three anchors leave many
    positions equally good; the answer is then one near their weighted centroid.
    """
    xy, floor = weighted_centroid(packets, layout)
    slope = slope_of(exponent)
    anchors = np.column_stack((layout.anchor_xyz, slope, gain_db))
    floors = np.column_stack((layout.bounds, layout.device_z))
    _solve_all(packets.starts, packets.anchor, packets.rssi, anchors, floors, floor, xy)
    return xy, floor


@vector_kernel
def _solve_all(
    starts: Ints,
    anchor: Codes,
    rssi: Floats,
    anchors: Floats,
    floors: Floats,
    floor: Codes,
    xy: Floats,
) -> None:
    links = np.ones((5, len(anchors) + _LANES))
    for packet in range(len(floor)):
        first, count = starts[packet], starts[packet + 1] - starts[packet]
        if count == 0:
            continue
        f = floor[packet]
        for i in range(count):
            a = anchor[first + i]
            links[_X, i], links[_Y, i] = anchors[a, 0], anchors[a, 1]
            links[_RISE2, i] = max((anchors[a, 2] - floors[f, 4]) ** 2, NEAREST_M**2)
            links[_SLOPE, i], links[_LEVEL, i] = anchors[a, 3], rssi[first + i] - anchors[a, 4]
        for i in range(count, count + _LANES):  # Padding that adds nothing fills the last vector.
            links[_SLOPE, i] = links[_LEVEL, i] = 0.0
        box = floors[f, 0], floors[f, 1], floors[f, 2], floors[f, 3]
        xy[packet, 0], xy[packet, 1] = _descend(links, count, xy[packet, 0], xy[packet, 1], box)


@inner_kernel
def _descend(
    links: Floats, count: int, x: float, y: float, box: tuple[float, float, float, float]
) -> tuple[float, float]:
    """Take damped Newton steps within a trust radius, sliding along the box where they meet it."""
    left, bottom, right, top = box
    x, y = min(max(x, left), right), min(max(y, bottom), top)
    here = _expand(links, count, x, y)
    trust_m = 2.0
    for _ in range(_MAX_STEPS):
        loss, gx, gy, hxx, hxy, hyy = here
        if (x == left and gx > 0) or (x == right and gx < 0):
            gx, hxy, hxx = 0.0, 0.0, abs(hyy)
        if (y == bottom and gy > 0) or (y == top and gy < 0):
            gy, hxy, hyy = 0.0, 0.0, abs(hxx)
        # The least damping that makes the Hessian positive and keeps the step within the radius.
        flattest = (hxx + hyy - math.sqrt((hxx - hyy) ** 2 + 4 * hxy**2)) / 2
        damping = max(0.0, math.sqrt(gx**2 + gy**2) / trust_m - flattest) + 1e-9
        hxx, hyy = hxx + damping, hyy + damping
        determinant = hxx * hyy - hxy**2
        dx, dy = (hxy * gy - hyy * gx) / determinant, (hxy * gx - hxx * gy) / determinant
        step_m = math.sqrt(dx**2 + dy**2)
        if not step_m < math.inf:
            break
        to_x, to_y = min(max(x + dx, left), right), min(max(y + dy, bottom), top)
        if step_m < _CONVERGED_M:
            return to_x, to_y
        there = _expand(links, count, to_x, to_y)
        if there[0] < loss:
            x, y, here, trust_m = to_x, to_y, there, max(trust_m, 2 * step_m)
        else:
            trust_m = step_m / 4
    return x, y


@inner_kernel
def _expand(links: Floats, count: int, x: float, y: float) -> Expansion:
    # Sums over anchors of u, its gradient g and its Hessian h, and of their products.
    u = uu = gx = gy = ugx = ugy = hxx = hxy = hyy = cxx = cxy = cyy = 0.0
    for i in range((count + _LANES - 1) // _LANES * _LANES):
        dx, dy = x - links[_X, i], y - links[_Y, i]
        distance2 = dx * dx + dy * dy + links[_RISE2, i]
        inverse = 2 / distance2
        power = links[_LEVEL, i] + loss_db(links[_SLOPE, i], distance2)
        pull = links[_SLOPE, i] * inverse
        px, py = pull * dx, pull * dy
        bxx, bxy, byy = pull - px * dx * inverse, -px * dy * inverse, pull - py * dy * inverse
        u, uu = u + power, uu + power * power
        gx, gy, ugx, ugy = gx + px, gy + py, ugx + power * px, ugy + power * py
        hxx, hxy, hyy = hxx + bxx, hxy + bxy, hyy + byy
        cxx += px * px + power * bxx
        cxy += px * py + power * bxy
        cyy += py * py + power * byy
    share = 1 / count
    return (
        (uu - u * u * share) / 2,
        ugx - u * gx * share,
        ugy - u * gy * share,
        cxx - (gx * gx + u * hxx) * share,
        cxy - (gx * gy + u * hxy) * share,
        cyy - (gy * gy + u * hyy) * share,
    )
