"""What a survey adds to the path loss: each anchor's shadows, as a Gaussian process in space."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, Singles, require_array
from radiofix.site.layout import Layout
from radiofix.tracker.calibration.signal_fit import Fit, PlacedLevels, working_residuals
from radiofix.tracker.parameters import Parameters

MOST_VALUES = 20_000_000
_MOST_PLACES = 300  # for one anchor
_ANCHORS_TO_CHOOSE_BY = 16
_SCALES_M = (1.5, 2.2, 3.3, 5.0, 7.5, 11.0)
_SMOOTH_SHARES = (0.2, 0.35, 0.5, 0.65, 0.8)
_SPOTS_AT_ONCE = 4096


@dataclass(frozen=True, slots=True, kw_only=True)
class RadioMap:
    """A raster over each floor, and one last spot that stands for everywhere else."""

    corner: tuple[float, float]
    pitch_m: float
    shape: tuple[int, int, int]  # floors, columns, rows
    scale_m: float  # how far a shadow reaches
    mean_db: Singles  # (anchors, spots)
    variance_db2: Singles

    def __post_init__(self) -> None:
        floors, columns, rows = self.shape
        if min(self.shape) < 1 or not self.pitch_m > 1e-3 or self.mean_db.ndim != 2:
            raise ValueError("the radio map has no extent")
        shape = (len(self.mean_db), floors * columns * rows + 1)
        require_array(self.mean_db, shape, np.float32, -200, 200)
        require_array(self.variance_db2, shape, np.float32, 0, 1e6)

    def spots(self, xy: Floats, floor: Codes) -> Codes:
        floors, columns, rows = self.shape
        column, row = np.round((xy - self.corner) / self.pitch_m).T
        mapped = (floor < floors) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        spot = np.where(mapped, (floor * columns + column) * rows + row, floors * columns * rows)
        return spot.astype(np.int32)

    def rearranged(self, old_anchor: Codes, old_floor: Codes) -> Self:
        """Return the map for other anchors and floors: each an old index, or -1 if unmapped."""
        area = self.shape[1] * self.shape[2]
        spots = np.where(old_floor[:, None] >= 0, old_floor[:, None] * area + np.arange(area), -1)
        spots = np.where(old_anchor[:, None] >= 0, np.append(spots, -1), -1)
        return replace(
            self,
            shape=(len(old_floor), *self.shape[1:]),
            mean_db=self.mean_db[old_anchor[:, None], spots],
            variance_db2=self.variance_db2[old_anchor[:, None], spots],
        )


@dataclass(frozen=True, slots=True)
class _Places:
    """Each surveyed place's residual for each anchor, and the noise in it beside shadowing."""

    xy: Floats
    floor: Codes
    residual: Floats  # (places, anchors)
    noise: Floats
    shadow_db2: float

    @classmethod
    def of(cls, visits: PlacedLevels, layout: Layout, fit: Fit, p: Parameters) -> Self:
        model = fit.model
        expected = model.expected_dbm(*model.terms(layout, visits.xy, visits.floor, p))
        residual, weight = working_residuals(
            visits, model, expected + fit.power_db[:, None], model.shadow_db2, p
        )
        precision = 1 / np.maximum(1 / np.maximum(weight, 1e-9) - model.shadow_db2, 0.5)
        order = np.argsort(visits.place, kind="stable")
        _, firsts, counts = np.unique(visits.place[order], return_index=True, return_counts=True)
        xy, total, weighted = (
            np.add.reduceat(values[order], firsts)
            for values in (visits.xy, precision, precision * residual)
        )
        floor = visits.floor[order][firsts]
        return cls(xy / counts[:, None], floor, weighted / total, 1 / total, model.shadow_db2)

    def telling(self, anchor: int) -> Ints:
        """Return the places that say something of an anchor, evenly thinned if they are many."""
        rows = np.flatnonzero(self.noise[:, anchor] < 10 * self.shadow_db2)
        return rows[:: len(rows) // _MOST_PLACES + 1]

    def correlation(
        self, xy: Floats, floor: Codes, rows: Ints, scale_m: float, kind: type = np.float64
    ) -> Floats:
        here, there = ((points - self.xy[0]).astype(kind) for points in (xy, self.xy[rows]))
        dx, dy = here[:, :1] - there[:, 0], here[:, 1:] - there[:, 1]
        same_floor = floor[:, None] == self.floor[rows]
        correlation: Floats = np.exp(np.sqrt(dx * dx + dy * dy) / -scale_m) * same_floor
        return correlation

    def covariance(self, anchor: int, rows: Ints, scale_m: float, share: float) -> Floats:
        smooth = self.correlation(self.xy[rows], self.floor[rows], rows, scale_m)
        rough = self.shadow_db2 * (1 - share) + self.noise[rows, anchor]
        covariance: Floats = self.shadow_db2 * share * smooth + np.diag(rough)
        return covariance

    def log_likelihood(self, scale_m: float, share: float) -> float:
        total, anchors = 0.0, self.noise.shape[1]
        for anchor in range(0, anchors, -(-anchors // _ANCHORS_TO_CHOOSE_BY)):
            rows = self.telling(anchor)
            covariance = self.covariance(anchor, rows, scale_m, share)
            residual = self.residual[rows, anchor]
            total -= (
                residual @ np.linalg.solve(covariance, residual) + np.linalg.slogdet(covariance)[1]
            )
        return total / 2


def fit_radio_map(
    visits: PlacedLevels, layout: Layout, fit: Fit, pitch_m: float, p: Parameters
) -> tuple[RadioMap, float]:
    """Return the map, and the variance of the shadowing that is too fine for it.

    The kernel is exponential. Its reach, and its share of the shadowing, are the likeliest.
    """
    places = _Places.of(visits, layout, fit, p)
    scale_m, share = max(
        product(_SCALES_M, _SMOOTH_SHARES), key=lambda k: places.log_likelihood(*k)
    )
    smooth_db2 = places.shadow_db2 * share
    anchors = len(layout.anchor_ids)
    floors = len(layout.floor_ids)
    corner = layout.bounds[:, :2].min(axis=0)
    extent = layout.bounds[:, 2:].max(axis=0) - corner
    pitch_m = max(pitch_m, float(np.sqrt(extent.prod() * floors * anchors / MOST_VALUES)))
    columns, rows = (np.ceil(extent / pitch_m).astype(int) + 1).tolist()
    floor, *index = np.indices((floors, columns, rows), np.int32).reshape(3, -1)
    xy = corner + pitch_m * np.column_stack(index)

    mean = np.zeros((anchors, len(xy) + 1), np.float32)
    variance = np.full_like(mean, smooth_db2)
    for anchor in range(anchors):
        if not len(known := places.telling(anchor)):
            continue
        covariance = places.covariance(anchor, known, scale_m, share)
        precision = np.linalg.inv(covariance).astype(np.float32)  # as the map is, and twice as fast
        low = places.xy[known].min(axis=0) - 4 * scale_m
        high = places.xy[known].max(axis=0) + 4 * scale_m
        reached = np.flatnonzero(((xy >= low) & (xy <= high)).all(axis=1))
        for spots in np.array_split(reached, len(reached) // _SPOTS_AT_ONCE + 1):
            cross = float(smooth_db2) * places.correlation(
                xy[spots], floor[spots], known, scale_m, np.float32
            )
            gain = cross @ precision
            mean[anchor, spots] = gain @ places.residual[known, anchor].astype(np.float32)
            variance[anchor, spots] = np.maximum(smooth_db2 - (gain * cross).sum(axis=1), 0)
    radio_map = RadioMap(
        corner=(float(corner[0]), float(corner[1])),
        pitch_m=pitch_m,
        shape=(floors, columns, rows),
        scale_m=scale_m,
        mean_db=mean,
        variance_db2=variance,
    )
    return radio_map, max(places.shadow_db2 - smooth_db2, p.least_noise_db2)
