"""Fingerprints: a scan speaks for the surveyed places whose scans are like it.

    log p(scan | cell) = tempering log(sum over places of w / (1 + distance² / reach²)²)

Its evidence is those places, each with its weight w as the value and the scan's fullness as weight.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from radiofix.data.packets import mean_by_anchor
from radiofix.fingerprints.survey_map import NEIGHBOURS, SurveyMap
from radiofix.kernels.arrays import Codes, Floats, Singles, owners_of, starts_of
from radiofix.kernels.vector_math import f32, log
from radiofix.tracker.likelihoods.emission import VECTOR, Candidates, Proposal, Tick
from radiofix.tracker.observations import Evidence, Ticks
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.posterior import VARIANCE, offer_radius
from radiofix.tracker.state_space import Grid

_X, _Y, _STOREY = range(3)
_WAS_HEARD, _LAST_HEARD = range(2)


class FingerprintLikelihood(NamedTuple):
    p: Parameters
    matches: Evidence
    places: Singles  # (3, places)
    probes: Codes
    reach_m: float  # of a restart
    usual_error_m: float
    bumps: Singles  # scratch, for each candidate

    def add_log_likelihood(
        self, tick: Tick, cells: Candidates, memory: Floats, out: Singles
    ) -> None:
        p, matches, bumps, n = self.p, self.matches, self.bumps, len(cells.cell)
        first, end = matches.starts[tick.number], matches.starts[tick.number + 1]
        if first == end:
            return
        gap_s = tick.second - memory[_LAST_HEARD] if memory[_WAS_HEARD] else math.inf
        memory[_WAS_HEARD], memory[_LAST_HEARD] = 1, tick.second
        x, y, storey = cells.x, cells.y, cells.storey
        narrow, other_floor = f32(1 / (p.match_reach * self.usual_error_m) ** 2), f32(p.other_floor)
        for i in range(n):
            bumps[i] = p.least_match
        for k in range(first, end):
            place, weight = self.places[:, matches.source[k]], f32(matches.value[k])
            px, py, own = place[_X], place[_Y], place[_STOREY]
            for i in range(n):
                dx, dy, floors = x[i] - px, y[i] - py, abs(storey[i] - own)
                near = f32(1) / (f32(1) + narrow * (dx * dx + dy * dy) + other_floor * floors)
                bumps[i] += weight * near * near
        news = math.tanh(gap_s / (2 * p.scan_lasts_s))
        tempering = f32(news * p.sharpening * matches.weight[first])
        for i in range(n):
            out[i] += tempering * log(bumps[i])

    def propose(self, tick: int, no_probes: Codes) -> Proposal:
        first = self.matches.starts[tick]
        if first == self.matches.starts[tick + 1]:
            return Proposal(0.0, 0.0, math.inf, no_probes)
        best = self.matches.source[first]  # That of the nearest scan is listed first.
        x, y = np.float64(self.places[_X, best]), np.float64(self.places[_Y, best])
        return Proposal(x, y, self.reach_m, self.probes[best])

    def describe(self, memory: Floats, estimate: Floats) -> None:
        p, usual_m2 = self.p, self.usual_error_m**2
        passing_m2 = p.fingerprint_radius_per_variance * estimate[VARIANCE]
        if memory[_WAS_HEARD]:
            offer_radius(estimate, passing_m2 + p.fingerprint_radius_always * usual_m2, usual_m2)


@dataclass(frozen=True, slots=True)
class Fingerprinting:
    p: Parameters
    survey: SurveyMap
    first_anchor: int  # The survey's anchors are numbered after those with positions.
    places: Singles
    probes: Codes
    reach_m: float
    cells: int

    @classmethod
    def of(cls, grid: Grid, survey: SurveyMap, p: Parameters) -> Self:
        layout, space = grid.layout, grid.space
        xy, storey = layout.surveyed_xy, layout.storey[layout.surveyed_floor]
        places = np.array([*(xy - space.origin).T, storey], f32)
        reach_m = float(max(p.restart_spacings * layout.spacing_m, p.restart_least_m))
        return cls(
            p, survey, len(layout.anchor_ids), places, grid.probes(xy), reach_m, len(space.x)
        )

    def observe(self, levels: Evidence) -> Evidence:
        survey, anchors = self.survey, len(self.survey.anchor_ids)
        scans = levels.from_sources(self.first_anchor, anchors).as_scans(anchors)
        heard = np.diff(scans.starts) > 0
        scans = scans if heard.all() else scans.rows(np.flatnonzero(heard))
        found = survey.index.nearest(scans, NEIGHBOURS)
        place = survey.places.of_scan[found.scan].astype(np.int32).ravel()
        edges = starts_of(heard * NEIGHBOURS)
        starts, place, mean, count = mean_by_anchor(
            edges[:-1], edges[1:], place, survey.weights(found).ravel(), len(survey.places.xy)
        )
        weight = mean * count / survey.crowding[place]
        scan = (np.cumsum(heard) - 1)[owners_of(starts)]
        weight /= np.maximum(np.bincount(scan, weight), 1e-300)[scan]
        fullness = survey.fingerprints.scans.fullness_of(scans) / self.p.full_scan
        return Evidence(starts, place, weight, np.minimum(fullness, 1.0)[scan])

    def likelihood(self, evidence: Evidence, ticks: Ticks) -> FingerprintLikelihood:
        usual_m, bumps = float(self.survey.usual_error_m), np.empty(self.cells + VECTOR, f32)
        return FingerprintLikelihood(
            self.p.record, evidence, self.places, self.probes, self.reach_m, usual_m, bumps
        )
