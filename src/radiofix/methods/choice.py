"""From a method's name and the user's settings to a method that is ready to run."""

import math
from dataclasses import dataclass
from functools import partial
from typing import cast, get_args

from radiofix.batch.parallel import Spread
from radiofix.batch.shards import Stays
from radiofix.data.packets import WINDOW_S
from radiofix.data.presence import AWAY_AFTER_S
from radiofix.errors import InputError, suggestion
from radiofix.fingerprints.neighbours import WeightedNeighbours
from radiofix.lateration.centroid import weighted_centroid
from radiofix.lateration.resampling import fit_gp
from radiofix.methods.bayes import Live, LoneScans, Tracked, stands_alone, taught, watched
from radiofix.methods.fingerprinting import PerScan, floors_in
from radiofix.methods.lateration import PerPacket, Resampled, lateration_solver
from radiofix.methods.model import SURVEY_METHODS, MethodName, Model
from radiofix.methods.protocol import Method
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker.parameters import DEFAULTS, Parameters

DEFAULT_METHOD: MethodName = "bayes"
MOTION_METHODS = ("bayes", "compound")
_USED_BY = {
    "exponent": ("lateration", "gp"),
    "per_anchor": ("lateration", "gp"),
    "gate": ("gp",),
    "lag_s": ("bayes",),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    method: MethodName
    live: bool = False
    away_after_s: float = AWAY_AFTER_S
    window_s: float = WINDOW_S
    exponent: float | None = None
    per_anchor: bool = False
    gate: float | None = None
    lag_s: float = 0.0
    parameters: Parameters = DEFAULTS

    def __post_init__(self) -> None:
        for setting, methods in _USED_BY.items():
            if getattr(self, setting) and self.method not in methods:
                option = "--" + setting.removesuffix("_s").replace("_", "-")
                raise InputError(f"{option} is a setting of --method {' or '.join(methods)}.")
        if self.live and self.method == "gp":
            raise InputError("The gp method looks ahead, so it cannot run --live.")
        if self.gate is not None and not 0 < self.gate < math.inf:
            raise InputError(f"The gate is {self.gate:g}. Give a variance above 0, in dB².")


def method_named(name: str) -> MethodName:
    names = get_args(MethodName)
    if name.lower() not in names:
        raise InputError(
            f"There is no method {name!r}.{suggestion(name, names)} Use one of {', '.join(names)}."
        )
    return cast(MethodName, name.lower())


def _bayes(
    settings: Settings, model: Model, layout: Layout, stays: Stays, spread: Spread
) -> Method | Live:
    p = settings.parameters
    if settings.live:
        return Live(model.hmm(layout, p, live=True), stays, settings.lag_s)
    if layout.anchor_ids or not model.survey:
        hmm = taught(watched(model.hmm(layout, p), stays.recording), stays, spread)
        return Tracked(hmm, stays.away_after_s)
    has_walks = not all(stands_alone(shard.readings).all() for shard in stays)
    walks = Tracked(model.hmm(layout, p), stays.away_after_s) if has_walks else None
    walkable = Walkable(layout) if layout.site.floors else None
    return LoneScans(model.survey, floors_in(layout, model.survey), walks, walkable, p)


def prepare(
    settings: Settings, model: Model, layout: Layout, stays: Stays, spread: Spread
) -> Method | Live:
    """Return the method, having learned from the readings what the model does not know."""
    if settings.method == "bayes":
        return _bayes(settings, model, layout, stays, spread)
    if settings.method in SURVEY_METHODS:
        forest = model.forest or (model.compound and model.compound.single)
        knn = model.survey and WeightedNeighbours(fingerprints=model.survey.fingerprints)
        locator = {"knn": knn, "forest": forest, "compound": model.compound}[settings.method]
        if not (model.survey and locator):
            raise InputError(f"This needs a model from `calibrate --method {settings.method}`.")
        floors = floors_in(layout, model.survey)
        return PerScan(locator=locator, survey=model.survey, floors=floors, live=settings.live)
    if model.survey:
        raise InputError(
            f"The {settings.method} method needs the anchors' positions, not a survey's model."
        )
    if settings.method == "centroid":
        solve = partial(weighted_centroid, layout=layout)
        return PerPacket(solve=solve, window_s=settings.window_s, live=settings.live)
    solver = lateration_solver(
        layout, model.path_loss, exponent=settings.exponent, per_anchor=settings.per_anchor
    )
    if settings.method == "lateration":
        return PerPacket(solve=solver, window_s=settings.window_s, live=settings.live)
    return Resampled(gp=model.gp or fit_gp(stays), solve=solver, gate_db2=settings.gate)
