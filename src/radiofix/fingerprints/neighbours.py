"""The survey scans that are most like a scan.

A scan hears few of a building's anchors, so each is compared only with the scans that share one
with it, through an index by anchor. Both distances here are sums over those shared anchors. An
anchor that many scans hear has a full row instead, which is quicker to add up.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from radiofix.batch.parallel import in_parallel, shards
from radiofix.data.scans import NOT_HEARD_DBM, Fingerprints, Scans
from radiofix.kernels.arrays import Codes, Floats, Indices, Ints, Singles, group_by, owners_of
from radiofix.kernels.compiled import inner_kernel, vector_kernel
from radiofix.kernels.vector_math import f32

_COMMON_SHARE = 0.08  # of the scans, from which an anchor gets a full row
_LANES = 512
_HALVINGS = 10


class Neighbours(NamedTuple):
    """Nearest first. Where a scan has no more neighbours, the distance is infinite."""

    scan: Codes  # (scans, neighbours)
    distance: Singles


class _Postings(NamedTuple):
    starts: Ints  # (anchors + 1,)
    scan: Indices
    value: Singles
    row: Ints  # (anchors,): each one's in `common`, or -1
    common: Singles  # (common anchors, scans)
    size: Singles  # (scans,): the sum of each one's values, or of their squares
    group: Ints  # (scans,)


@dataclass(frozen=True, slots=True)
class ScanIndex:
    """The Sørensen distance between `strengths` of some sharpness or, with none, Euclid's in dB."""

    postings: _Postings
    sharpness: float | None

    @classmethod
    def of(cls, scans: Scans, *, sharpness: float | None, group: Ints | None = None) -> Self:
        value, size = _values(scans, sharpness)
        order, starts = group_by(scans.anchor, scans.anchors)
        owner = owners_of(scans.starts).astype(np.uint32)
        group = np.zeros(len(scans), np.int64) if group is None else group
        is_common = np.diff(starts) >= _COMMON_SHARE * len(scans)
        row = np.where(is_common, np.cumsum(is_common) - 1, -1)
        common, own = np.zeros((is_common.sum(), len(scans)), f32), is_common[scans.anchor]
        common[row[scans.anchor[own]], owner[own]] = value[own]
        postings = _Postings(starts, owner[order], value[order], row, common, size, group)
        return cls(postings, sharpness)

    def nearest(self, scans: Scans, count: int, *, unless_in: Ints | None = None) -> Neighbours:
        """Return each scan's neighbours, leaving out those of the group that it is in."""
        value, size = _values(scans, self.sharpness)
        group = np.full(len(scans), -1) if unless_in is None else unless_in
        found = Neighbours(
            np.zeros((len(scans), count), np.int32), np.empty((len(scans), count), f32)
        )

        def search(span: slice) -> None:
            starts = scans.starts[span.start : span.stop + 1]
            out = Neighbours(found.scan[span], found.distance[span])
            _search(
                self.postings,
                bool(self.sharpness),
                starts,
                scans.anchor,
                value,
                size[span],
                group[span],
                out,
            )

        list(in_parallel(search, shards(scans.starts, smallest=500)))
        return found


def strengths(scans: Scans, sharpness: float) -> Floats:
    """Return each level as its height above silence, to a power, in a scan of unit length.

    The power trusts strong signals more. The unit length forgives a phone that reads high or low.
    """
    value = np.maximum(scans.rssi - NOT_HEARD_DBM, 0.5) ** sharpness
    owner = owners_of(scans.starts)
    scaled: Floats = value / np.sqrt(np.bincount(owner, value**2))[owner]
    return scaled


def _values(scans: Scans, sharpness: float | None) -> tuple[Singles, Singles]:
    value = strengths(scans, sharpness) if sharpness else scans.rssi - NOT_HEARD_DBM
    size = np.bincount(owners_of(scans.starts), value if sharpness else value**2, len(scans))
    return value.astype(f32), size.astype(f32)


@vector_kernel
def _search(
    postings: _Postings,
    sorensen: bool,
    starts: Ints,
    anchor: Codes,
    value: Singles,
    size: Singles,
    group: Ints,
    out: Neighbours,
) -> None:
    shared, distance = np.zeros(len(postings.size), f32), np.empty(len(postings.size), f32)
    least = np.empty(_LANES, f32)
    for query in range(len(size)):
        for link in range(starts[query], starts[query + 1]):
            _accumulate(postings, anchor[link], value[link], sorensen, shared)
        _measure(postings, sorensen, shared, size[query], group[query], distance)
        nearest, distances = out.scan[query], out.distance[query]
        _select(distance, least, _bound(distance, least, len(nearest)), nearest, distances)
        for k in range(len(nearest)):
            own = max(distances[k], f32(0))
            distances[k] = own if sorensen else np.sqrt(own)


@inner_kernel
def _accumulate(
    postings: _Postings, anchor: int, own: np.float32, sorensen: bool, shared: Singles
) -> None:
    if postings.row[anchor] >= 0:
        value = postings.common[postings.row[anchor]]
        for k in range(len(shared)):
            shared[k] += min(own, value[k]) if sorensen else own * value[k]
    else:
        span = slice(postings.starts[anchor], postings.starts[anchor + 1])
        scan, value = postings.scan[span], postings.value[span]
        for k in range(len(scan)):
            shared[scan[k]] += min(own, value[k]) if sorensen else own * value[k]


@inner_kernel
def _measure(
    postings: _Postings,
    sorensen: bool,
    shared: Singles,
    size: np.float32,
    group: int,
    distance: Singles,
) -> None:
    """Turn `shared` into distances, and clear it for the next query."""
    sizes, groups = postings.size, postings.group
    for k in range(len(shared)):
        both, twice = size + sizes[k], f32(2) * shared[k]
        apart = f32(1) - twice / both if sorensen else both - twice
        distance[k] = apart if (twice != 0) & (groups[k] != group) else f32(np.inf)
        shared[k] = 0


@inner_kernel
def _bound(distance: Singles, least: Singles, count: int) -> np.float32:
    """Return a distance within which lie `count` scans, and few more.

    Scans are dealt into lanes, so that alike ones, which a survey lists together, fall apart. The
    nearest of each lane, kept in `least`, are then nearly the nearest of all.
    """
    for lane in range(_LANES):
        least[lane] = np.inf
    for start in range(0, len(distance), _LANES):
        some = distance[start : start + _LANES]
        for lane in range(len(some)):
            least[lane] = min(least[lane], some[lane])
    low = high = f32(0)
    for lane in range(_LANES):
        high = max(high, least[lane] if least[lane] < np.inf else f32(0))
    bound = f32(np.inf)
    for _ in range(_HALVINGS):
        middle, within = (low + high) / f32(2), 0
        for lane in range(_LANES):
            within += least[lane] <= middle
        if within >= count:
            bound = high = middle
        else:
            low = middle
    return bound


@inner_kernel
def _select(
    distance: Singles, least: Singles, bound: np.float32, nearest: Codes, distances: Singles
) -> None:
    """Keep the nearest scans in order, by insertion. Of equals, the survey's first wins."""
    kept, last = 0, len(nearest) - 1
    for k in range(len(distances)):
        distances[k] = np.inf
    for lane in range(_LANES):
        for scan in range(lane, len(distance) if least[lane] <= bound else 0, _LANES):
            own = distance[scan]
            if own <= bound and (own, scan) < (distances[last], nearest[last]):
                k, kept = min(kept, last), kept + 1
                while k > 0 and (own, scan) < (distances[k - 1], nearest[k - 1]):
                    nearest[k], distances[k], k = nearest[k - 1], distances[k - 1], k - 1
                nearest[k], distances[k] = scan, own


def weighted_mean(survey: Fingerprints, scan: Codes, weight: Floats) -> tuple[Floats, Codes]:
    """Return the neighbours' mean position and the floor that they vote for, or NaN and -1."""
    total, floor = weight.sum(axis=1), survey.floor[scan]
    votes = [(weight * (floor == level)).sum(axis=1) for level in range(survey.floor.max() + 1)]
    xy = (
        np.einsum("sn,snx->sx", weight, survey.xy[scan])
        / np.where(total > 0, total, np.nan)[:, None]
    )
    return xy, np.where(total > 0, np.argmax(votes, axis=0), -1).astype(np.int32)


@dataclass(frozen=True, kw_only=True)
class WeightedNeighbours:
    """The classic baseline: the nearest scans in dB, weighted by the inverse of their distance."""

    fingerprints: Fingerprints
    neighbours: int = 5

    @cached_property
    def _index(self) -> ScanIndex:
        return ScanIndex.of(self.fingerprints.scans, sharpness=None)

    def locate(self, scans: Scans) -> tuple[Floats, Codes]:
        scan, distance = self._index.nearest(scans, self.neighbours)
        return weighted_mean(self.fingerprints, scan, 1 / (distance.astype(np.float64) + 1e-9))
