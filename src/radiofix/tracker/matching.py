"""Fingerprint evidence: a scan speaks for the surveyed places whose scans are like it.

The tracker then has those places for its landmarks, where it otherwise has anchors. A matched
tick lists places, each with its weight as a `level`, and how full a scan it was as `readings`.
"""

import math

import numpy as np

from radiofix.data.packets import mean_by_anchor
from radiofix.data.scans import Scans
from radiofix.fingerprints.survey_map import NEIGHBOURS, SurveyMap
from radiofix.kernels.arrays import Codes, Singles, owners_of
from radiofix.kernels.compiled import inner_kernel
from radiofix.kernels.vector_math import f32, log32
from radiofix.tracker.evidence import LIKELIHOOD, STOREY, Field, X, Y
from radiofix.tracker.grid import Grid
from radiofix.tracker.ticks import Ticks

REACH = 1.5  # of a place's bump, in the survey's usual errors
LASTS_S, SHARPENING = 1.0, 3.5  # The bumps are broad, so that gaps in the survey leave no holes.
_ANYWHERE = 1e-6
_OTHER_FLOOR = 5.0
_FULL_SCAN = 0.5  # of the usual


def scans_of(ticks: Ticks, anchors: int) -> Scans:
    return Scans(anchors=anchors, starts=ticks.starts, anchor=ticks.anchor, rssi=ticks.level)


def matched(ticks: Ticks, survey: SurveyMap) -> Ticks:
    scans = scans_of(ticks, len(survey.anchor_ids))
    found = survey.index.nearest(scans, NEIGHBOURS)
    weight = survey.weights(found).ravel()
    place = survey.places.of_scan[found.scan].astype(np.int32).ravel()
    edges = np.arange(len(ticks.time) + 1) * NEIGHBOURS
    starts, place, mean, count = mean_by_anchor(
        edges[:-1], edges[1:], place, weight, len(survey.places.xy)
    )
    fullness = np.minimum(survey.fingerprints.scans.fullness_of(scans) / _FULL_SCAN, 1.0)
    level = mean * count / survey.crowding[place]
    level /= np.maximum(np.add.reduceat(level, starts[:-1]), 1e-300)[owners_of(starts)]
    return ticks._replace(
        starts=starts, anchor=place, level=level, readings=fullness[owners_of(starts)]
    )


@inner_kernel
def weigh_matches(
    grid: Grid, field: Field, ticks: Ticks, tick: int, cell: Codes, gap_s: float, bench: Singles
) -> None:
    """Fill in each cell's log likelihood: a heavy-tailed bump about each place, by its weight."""
    n, places, first = len(cell), field.anchors, ticks.starts[tick]
    x, y, storey, likelihood = bench[X], bench[Y], bench[STOREY], bench[LIKELIHOOD]
    for i in range(n):
        x[i], y[i], storey[i] = grid.x[cell[i]], grid.y[cell[i]], field.storey[grid.floor[cell[i]]]
        likelihood[i] = _ANYWHERE
    narrow = f32(1 / (REACH * field.match_m) ** 2)
    for link in range(first, ticks.starts[tick + 1]):
        place, weight = ticks.anchor[link], f32(ticks.level[link])
        px, py, own = places[X, place], places[Y, place], places[STOREY, place]
        for i in range(n):
            dx, dy = x[i] - px, y[i] - py
            near = f32(1) / (
                f32(1) + narrow * (dx * dx + dy * dy) + f32(_OTHER_FLOOR) * abs(storey[i] - own)
            )
            likelihood[i] += weight * near * near
    novelty = f32(math.tanh(gap_s / (2 * LASTS_S)) * SHARPENING * ticks.readings[first])
    for i in range(n):
        likelihood[i] = novelty * log32(likelihood[i])


@inner_kernel
def best_match(ticks: Ticks, tick: int) -> int:
    """Return the place of the nearest survey scan, which is listed first."""
    return int(ticks.anchor[ticks.starts[tick]])
