"""The survey scans that are most like a scan.

A scan hears few of a building's anchors, so each is compared only with the scans that share one
with it, through an index by anchor. Both distances here are sums over those shared anchors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from radiofix.core.arrays import Codes, Floats, Indices, Ints, Singles, group_by, owners_of
from radiofix.core.compiled import inner_kernel, vector_kernel
from radiofix.core.fingerprints import NOT_HEARD_DBM, Fingerprints, Scans
from radiofix.core.parallel import in_parallel, shards
from radiofix.core.vector_math import f32


class Neighbours(NamedTuple):
    """Nearest first. Where a scan has no more neighbours, the distance is infinite."""

    scan: Codes  # (scans, neighbours)
    distance: Singles


class _Postings(NamedTuple):
    starts: Ints  # (anchors + 1,)
    scan: Indices
    value: Singles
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
        scan = owners_of(scans.starts)[order].astype(np.uint32)
        group = np.zeros(len(scans), np.int64) if group is None else group
        return cls(_Postings(starts, scan, value[order], size, group), sharpness)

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
    shared = np.zeros(len(postings.size), np.float32)
    for query in range(len(size)):
        for link in range(starts[query], starts[query + 1]):
            span = slice(postings.starts[anchor[link]], postings.starts[anchor[link] + 1])
            _accumulate(postings.scan[span], postings.value[span], value[link], sorensen, shared)
        nearest, distances = out.scan[query], out.distance[query]
        distances[:] = np.inf
        _select(postings, sorensen, shared, size[query], group[query], nearest, distances)


@inner_kernel
def _accumulate(
    scan: Indices, value: Singles, own: np.float32, sorensen: bool, shared: Singles
) -> None:
    for k in range(len(scan)):
        shared[scan[k]] += min(own, value[k]) if sorensen else own * value[k]


@inner_kernel
def _select(
    postings: _Postings,
    sorensen: bool,
    shared: Singles,
    size: np.float32,
    group: int,
    nearest: Codes,
    distances: Singles,
) -> None:
    """Keep the nearest scans in order, by insertion, and clear `shared` for the next query."""
    last = len(nearest) - 1
    for scan in range(len(shared)):
        if shared[scan] == 0:
            continue
        both = size + postings.size[scan]
        distance = (
            f32(1) - f32(2) * shared[scan] / both if sorensen else both - f32(2) * shared[scan]
        )
        shared[scan] = 0
        if distance < distances[last] and postings.group[scan] != group:
            k = last
            while k > 0 and distances[k - 1] > distance:
                nearest[k], distances[k], k = nearest[k - 1], distances[k - 1], k - 1
            nearest[k], distances[k] = scan, distance
    for k in range(len(nearest)):
        distances[k] = max(distances[k], f32(0)) if sorensen else np.sqrt(max(distances[k], f32(0)))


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
