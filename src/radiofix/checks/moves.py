"""Anchors that are not where the site says: moved, or swapped with another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from radiofix.batch.shards import Stays
from radiofix.checks.findings import Finding, Kind, on_floor, point
from radiofix.checks.relocation import Relocation
from radiofix.kernels.arrays import Bools, Floats
from radiofix.site.layout import Layout
from radiofix.tracker.anchor_status import STUCK
from radiofix.tracker.calibration.traffic import learned, sample_of, tracked_levels
from radiofix.tracker.hmm import Hmm

FEWEST_ANCHORS, FEWEST_PLACES = 5, 10
_SUSPECT, _GUILTY = 5.0, 40.0  # misfits
_USUAL_MISFIT = 3.5  # its upper quartile, where the model describes the radio well
_LEAST_SHIFT_M, _LEAST_SHIFT_IN_SPACINGS = 2.0, 0.6
_SWAP_LEAVES = 0.25  # of the misfit of the two
_ROUNDS, _LEAST_TRIED, _ANCHORS_A_SUSPECT = 5, 3, 15
_IGNORED_DB2 = 1e4


def moves(hmm: Hmm, stays: Stays) -> tuple[list[Finding], Bools]:
    """Return the findings, and which anchors heard enough to be judged.

    A misplaced anchor pulls the tracks around it, which hides it and blames its neighbours. So
    suspects are judged on tracks that were made without them.
    """
    layout, sample, status = hmm.layout, sample_of(hmm, stays), hmm.signal.status
    anchors, hmm = len(layout.anchor_ids), learned(hmm, sample, rounds=hmm.p.rounds)
    first = hmm.signal.model

    def relocated(without: Bools) -> Relocation:
        model = first
        if without.any():
            left_out = status._replace(
                status=np.where(without, STUCK, status.status).astype(np.int8)
            )
            model = learned(hmm.with_signal(status=left_out), sample, rounds=1).signal.model
        # A vast variance keeps an anchor out of the tracks, but leaves its readings in the visits.
        model = replace(
            model,
            level_db2=np.where(without, _IGNORED_DB2, model.level_db2),
            threshold_dbm=np.where(without, first.threshold_dbm, model.threshold_dbm),
        )
        return Relocation.of(layout, model, tracked_levels(hmm.with_signal(model=model), sample))

    guilty, tried = np.zeros((2, anchors), bool)
    found = relocated(guilty)
    for _ in range(_ROUNDS):
        suspicion = np.where(tried, 0, _suspicion(found))
        room = min(1 + anchors // _ANCHORS_A_SUSPECT, anchors // 2 - guilty.sum())
        suspects = np.argsort(-suspicion, kind="stable")[:room]
        suspects = suspects[suspicion[suspects] > _SUSPECT]
        if not len(suspects):
            break
        without = guilty.copy()
        tried[suspects] = without[suspects] = True
        found = relocated(without)
        guilty = without & (_suspicion(found) > _GUILTY) & _displaced(layout, found)
        if tried.sum() >= _LEAST_TRIED and not guilty[suspects].all():
            break
    return list(_findings(layout, found, guilty)), found.places >= FEWEST_PLACES


def _suspicion(found: Relocation) -> Floats:
    """Return each misfit, scaled down in a site where most anchors fit badly."""
    misfit, judged = np.diag(found.misfit), found.places >= FEWEST_PLACES
    if judged.sum() < FEWEST_ANCHORS:
        return np.zeros(len(misfit))
    usual = np.quantile(np.sort(misfit[judged])[:-2], 0.75)  # Two may be a swapped pair.
    return np.where(judged, misfit / max(usual / _USUAL_MISFIT, 1), 0)


def _displaced(layout: Layout, found: Relocation) -> Bools:
    """Shelves and walls make a sound anchor seem a little off, however much it hears."""
    least_m = max(_LEAST_SHIFT_M, _LEAST_SHIFT_IN_SPACINGS * layout.spacing_m)
    displaced: Bools = (found.shift_m >= least_m) | (found.floor != layout.anchor_floor)
    return displaced


def _findings(layout: Layout, found: Relocation, guilty: Bools) -> Iterator[Finding]:
    ids, own = layout.anchor_ids, np.diag(found.misfit)
    named: set[int] = set()
    for a in sorted(np.flatnonzero(guilty).tolist(), key=lambda a: -own[a]):
        if a in named:
            continue
        left = (found.misfit[a] + found.misfit[:, a]) / (own[a] + own)
        left[found.misfit[:, a] >= own] = np.inf  # The other must fit better too.
        left[list(named)] = np.inf
        b = int(left.argmin())
        if left[b] < _SWAP_LEAVES:
            named |= {a, b}
            one, other = ids[min(a, b)], ids[max(a, b)]
            yield Finding(
                Kind.SWAPPED,
                (one, other),
                f"Anchors {one!r} and {other!r} each seem to be where the site has the other. "
                "Check their labels, and swap their ids.",
            )
            continue
        named.add(a)
        stated = point(*layout.anchor_xyz[a, :2]) + on_floor(layout, layout.anchor_floor[a])
        yield Finding(
            Kind.MOVED,
            (ids[a],),
            f"Anchor {ids[a]!r} seems to be near {point(*found.xy[a])}"
            f"{on_floor(layout, found.floor[a])}, about {found.shift_m[a]:.0f} m from {stated}, "
            "where the site has it. Measure its position again.",
        )
