"""From a method's name and the user's settings to a method that is ready to run."""

import math
from dataclasses import dataclass
from functools import partial
from typing import cast, get_args

from radiofix.core.errors import InputError, suggestion
from radiofix.core.layout import Layout
from radiofix.core.readings import Readings
from radiofix.methods.bayes.live import Live
from radiofix.methods.bayes.recording import Recorded
from radiofix.methods.bayes.stage import Stage
from radiofix.methods.gp import Resampled
from radiofix.methods.model import MethodName, Model
from radiofix.methods.per_packet import PerPacket, lateration_solver
from radiofix.methods.protocol import Method
from radiofix.radio.centroid import weighted_centroid
from radiofix.radio.resampling import fit_gp

DEFAULT_METHOD: MethodName = "bayes"
_USED_BY = {"exponent": ("lateration", "gp"), "per_anchor": ("lateration", "gp"), "gate": ("gp",)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    method: MethodName
    live: bool
    away_after_s: float
    window_s: float
    exponent: float | None
    per_anchor: bool
    gate: float | None

    def __post_init__(self) -> None:
        for setting, methods in _USED_BY.items():
            if getattr(self, setting) and self.method not in methods:
                option = "--" + setting.replace("_", "-")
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


def prepare(settings: Settings, model: Model, layout: Layout, readings: Readings) -> Method:
    """Return the method, having learned from the readings what the model does not know."""
    if settings.method == "bayes":
        stage = Stage.of(layout, model.signal, model.radio_map, live=settings.live)
        if settings.live:
            return Live(stage=stage, away_after_s=settings.away_after_s)
        return Recorded.unlearned(stage, readings).taught_by(readings)
    if settings.method == "centroid":
        solve = partial(weighted_centroid, layout=layout)
        return PerPacket(solve=solve, window_s=settings.window_s, live=settings.live)
    solver = lateration_solver(
        layout, model.path_loss, exponent=settings.exponent, per_anchor=settings.per_anchor
    )
    if settings.method == "lateration":
        return PerPacket(solve=solver, window_s=settings.window_s, live=settings.live)
    return Resampled(gp=model.gp or fit_gp(readings), solve=solver, gate_db2=settings.gate)
