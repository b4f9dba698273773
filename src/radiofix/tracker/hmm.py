"""A site's hidden Markov model: its state space, transitions and emissions, put together."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.errors import InputError
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker.calibration.radio_map import RadioMap
from radiofix.tracker.forward_backward import Belief, Resumption, forward_backward
from radiofix.tracker.likelihoods.emission import Emission
from radiofix.tracker.likelihoods.fingerprints import Fingerprinting
from radiofix.tracker.likelihoods.signal_strength import SignalStrength
from radiofix.tracker.observations import Observations
from radiofix.tracker.parameters import DEFAULTS, Parameters
from radiofix.tracker.posterior import Estimates, answer
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.state_space import Grid, StateSpace
from radiofix.tracker.transitions import Transitions

MOST_ANCHORS = 3000


@dataclass(frozen=True, slots=True)
class Hmm:
    p: Parameters
    layout: Layout
    walkable: Walkable
    space: StateSpace
    transitions: Transitions
    emissions: tuple[Emission, ...]  # Signal strength comes first, if anchors have positions.

    @classmethod
    def of(
        cls,
        layout: Layout,
        *,
        signal: SignalModel | None = None,
        radio_map: RadioMap | None = None,
        survey: SurveyMap | None = None,
        live: bool = False,
        p: Parameters = DEFAULTS,
    ) -> Self:
        if len(layout.anchor_ids) > MOST_ANCHORS:
            raise InputError(f"The site has more than {MOST_ANCHORS:,} anchors. Split it in parts.")
        walkable = Walkable(layout)
        grid = Grid(layout, walkable, _cell_m(layout, walkable, survey, p), p)
        emissions: list[Emission] = []
        if layout.anchor_ids:
            levels = SignalStrength.of(grid, signal, p, live=live)
            emissions.append(levels.with_map(radio_map) if radio_map else levels)
        if survey:
            emissions.append(Fingerprinting.of(grid, survey, p))
        transitions = Transitions.of(grid.space, p)
        return cls(p, layout, walkable, grid.space, transitions, tuple(emissions))

    @property
    def has_signal(self) -> bool:
        return isinstance(self.emissions[0], SignalStrength)

    @property
    def signal(self) -> SignalStrength:
        assert isinstance(self.emissions[0], SignalStrength)
        return self.emissions[0]

    def with_signal(self, **changes: Any) -> Self:
        return replace(self, emissions=(replace(self.signal, **changes), *self.emissions[1:]))

    def observe(self, readings: Readings, partial_at: Moments | None = None) -> Observations:
        """Return each kind's evidence, second by second."""
        ticks, (levels,) = Observations.of(readings, self.p, partial_at)
        return Observations(ticks, tuple(kind.observe(levels) for kind in self.emissions))

    def observe_stays(
        self,
        readings: Readings,
        odometer: Odometer | None,
        away_after_s: float,
        partial_at: Moments | None = None,
    ) -> Observations:
        """As `observe`, for whole stays. Steps move a silent device until it is away."""
        observations = self.observe(readings, partial_at)
        if odometer is None:
            return observations
        until = np.ceil(readings.last_time) + away_after_s
        return observations.with_steps(odometer, readings.device, readings.first_time, until)

    def infer(
        self,
        observations: Observations,
        lag_s: float = math.inf,
        resumption: Resumption | None = None,
    ) -> tuple[Estimates, list[Belief | None]]:
        ticks, kinds = observations.ticks, zip(self.emissions, observations.evidence, strict=True)
        likelihoods = [kind.likelihood(evidence, ticks) for kind, evidence in kinds]
        return forward_backward(
            self.p, self.space, self.transitions, likelihoods, ticks, lag_s, resumption
        )

    def fixes(self, estimates: Estimates, moments: Moments, lag_s: float = math.inf) -> Fixes:
        """Answer with points where someone can stand, and with none for a device outside."""
        asked = moments.starts, moments.time
        xy, floor, radius = answer(self.p.record, estimates, *asked, float(lag_s))
        standing = self.walkable.nearest(xy, floor)
        standing[floor < 0] = radius[floor < 0] = np.nan
        across_m = np.hypot(*(self.layout.bounds[:, 2:] - self.layout.bounds[:, :2]).max(axis=0))
        return Fixes.of(moments, standing, floor, np.minimum(radius, across_m))


def _cell_m(layout: Layout, walkable: Walkable, survey: SurveyMap | None, p: Parameters) -> float:
    """Finer cells than the evidence can tell apart would only cost time."""
    widths_m = []
    if layout.anchor_ids:
        area = np.prod(layout.bounds[:, 2:] - layout.bounds[:, :2], axis=1)
        spacing, usual = np.sqrt([area.sum() / len(layout.anchor_ids), area.max() / p.usual_cells])
        usual = np.clip(usual, spacing / p.most_cells_a_spacing, spacing / p.fewest_cells_a_spacing)
        widths_m.append(max(min(usual, p.widest_cell_m), np.sqrt(area.sum() / p.most_cells)))
    if survey:
        usual = min(survey.usual_error_m * p.fingerprint_cell, p.widest_fingerprint_cell_m)
        widths_m.append(max(usual, np.sqrt(sum(own.area for own in walkable.free) / p.most_cells)))
    return float(max(min(widths_m), p.finest_cell_m))
