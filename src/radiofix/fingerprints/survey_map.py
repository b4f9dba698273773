"""A survey of anchors whose positions nobody knows, and what it says of a scan."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import shapely

from radiofix.batch.parallel import in_parallel
from radiofix.data.hold_out import groups_of, squares
from radiofix.data.scans import Fingerprints, Scans
from radiofix.fingerprints.neighbours import Neighbours, ScanIndex, weighted_mean
from radiofix.kernels.arrays import Codes, Floats, Ints

NEIGHBOURS = 100
# Held-out scans flatter every setting, being of the same phones, so another must win clearly.
_HANDICAP_OF_SHARPNESS = {2.0: 1.0, 3.0: 1.04}
_SOFTNESSES = (0.012, 0.02, 0.03, 0.045, 0.065, 0.09, 0.13, 0.2)
_ROBUSTNESSES = (0, 3)
_MEDIAN_WITHIN_M = 3.0
_TRIED_SCANS = 3000
_WALK_SCANS = 3  # A stay at this many places is a walk.


class Places(NamedTuple):
    """The survey's distinct spots."""

    of_scan: Ints
    xy: Floats
    floor: Codes
    scans: Ints


@dataclass(frozen=True, kw_only=True)
class SurveyMap:
    anchor_ids: tuple[str, ...]
    floor_ids: tuple[str, ...]
    fingerprints: Fingerprints
    # These are chosen on the survey itself, each place or walk held out in turn.
    sharpness: float = 2.0
    softness: float = 0.06  # A neighbour this much farther than the nearest counts 1/e as much.
    robustness: int = 0  # steps from the neighbours' mean toward their median
    usual_error_m: float = 5.0
    radius_scale: float = 1.5

    def __post_init__(self) -> None:
        known = self.fingerprints
        if not len(known.scans) or known.scans.anchors != len(self.anchor_ids):
            raise ValueError("the survey is empty, or of other anchors")
        if known.floor.max() >= len(self.floor_ids):
            raise ValueError("the survey is on a floor that has no name")
        sizes = (self.softness, self.usual_error_m, self.radius_scale)
        if not (
            all(1e-6 < size < 1e6 for size in sizes)
            and 0 <= self.robustness <= 10
            and 0.5 <= self.sharpness <= 6
        ):
            raise ValueError("a setting of the survey is out of range")

    @cached_property
    def places(self) -> Places:
        xy, floor = self.fingerprints.xy, self.fingerprints.floor
        _, first, place, count = np.unique(
            squares(xy, floor), return_index=True, return_inverse=True, return_counts=True
        )
        mean = np.column_stack([np.bincount(place, axis) / count for axis in xy.T])
        return Places(place, mean, floor[first], count)

    @cached_property
    def crowding(self) -> Floats:
        """How many places lie within the usual error of each."""
        points = np.asarray(shapely.points(self.places.xy))
        one, other = shapely.STRtree(points).query(points, "dwithin", min(self.usual_error_m, 10.0))
        return np.bincount(one, self.places.floor[one] == self.places.floor[other]).astype(
            np.float64
        )

    @cached_property
    def groups(self) -> Ints:
        """What must be held out together: a whole walk, or else a place."""
        place, stay = self.places.of_scan, self.fingerprints.stay.astype(np.int64)
        visited = np.bincount(np.unique(np.column_stack((stay, place)), axis=0)[:, 0])
        walks = visited >= _WALK_SCANS
        # One long walk, or one device that stood at every point, can only be cut by place.
        return groups_of(
            place, stay, walks & (walks.sum() >= 4 and len(place) <= 5 * visited.sum())
        )

    @cached_property
    def index(self) -> ScanIndex:
        return ScanIndex.of(self.fingerprints.scans, sharpness=self.sharpness, group=self.groups)

    def weights(self, found: Neighbours) -> Floats:
        """Return soft weights that add up to 1, or to 0 for a scan with no neighbour."""
        farther = found.distance - np.minimum(found.distance[:, :1], 1)
        # A place that was surveyed for longer fills more of the list, which is no evidence.
        crowd = self.places.scans[self.places.of_scan[found.scan]]
        weight = np.exp(farther.astype(np.float64) / -self.softness) / np.sqrt(crowd)
        shares: Floats = weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
        return shares

    def locate(self, scans: Scans) -> tuple[Floats, Codes, Floats]:
        """Return a position, a floor and a 90% radius for each scan by itself."""
        xy, floor, spread = self._located(self.index.nearest(scans, NEIGHBOURS))
        return xy, floor, self.radius_scale * np.sqrt(spread + self.usual_error_m**2)

    def tuned(self) -> tuple[Self, Floats]:
        """Return the map with its best settings, and the held-out errors that they leave."""
        known = self.fingerprints
        tried = np.arange(0, len(known.xy), len(known.xy) // _TRIED_SCANS + 1)
        trials = []
        for sharpness in _HANDICAP_OF_SHARPNESS:
            index = self._with(sharpness=sharpness).index
            scan, distance = index.nearest(
                known.scans.rows(tried), NEIGHBOURS, unless_in=self.groups[tried]
            )
            if not (placed := np.isfinite(distance[:, 0])).any():
                return self, np.empty(0)
            found, true = Neighbours(scan[placed], distance[placed]), known.xy[tried[placed]]
            candidates = [
                self._with(sharpness=sharpness, softness=softness, robustness=robustness)
                for softness, robustness in product(_SOFTNESSES, _ROBUSTNESSES)
            ]
            located = in_parallel(partial(SurveyMap._located, found=found), candidates)
            for trial, (xy, _, spread) in zip(candidates, located, strict=True):
                trials.append((trial, np.hypot(*(xy - true).T), spread))
        best, error, spread = min(
            trials, key=lambda t: t[1].mean() * _HANDICAP_OF_SHARPNESS[t[0].sharpness]
        )
        usual_m = max(float(np.median(error)), 0.1)
        scale = max(float(np.quantile(error / np.sqrt(spread + usual_m**2), 0.9)), 0.1)
        return best._with(usual_error_m=usual_m, radius_scale=scale), error

    def _with(self, **settings: float) -> Self:
        changed = replace(self, **settings)  # type: ignore[arg-type]
        vars(changed).update(places=self.places, groups=self.groups)  # It is the same survey.
        return changed

    def _located(self, found: Neighbours) -> tuple[Floats, Codes, Floats]:
        """Return positions, floors, and the neighbours' mean squared distance from each."""
        weight, near = self.weights(found), self.fingerprints.xy[found.scan]
        xy, floor = weighted_mean(self.fingerprints, found.scan, weight)

        def squared_distances() -> Floats:
            squared: Floats = (near[..., 0] - xy[:, :1]) ** 2 + (near[..., 1] - xy[:, 1:]) ** 2
            return squared

        for _ in range(self.robustness):  # Weiszfeld's steps
            pull = weight / np.sqrt(squared_distances() + _MEDIAN_WITHIN_M**2)
            xy = np.einsum("sn,snx->sx", pull, near) / pull.sum(axis=1, keepdims=True)
        return xy, floor, (weight * squared_distances()).sum(axis=1)
