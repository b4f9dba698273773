"""Indoor positions from WiFi and Bluetooth signal strengths.

Names load on first use, so that `radiofix --help` does not wait for numba and polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from radiofix.analysis.heat import HeatMap as HeatMap
    from radiofix.analysis.scores import Scores as Scores
    from radiofix.analysis.summary import Summary as Summary
    from radiofix.api.behaviour import dwell as dwell
    from radiofix.api.behaviour import flows as flows
    from radiofix.api.behaviour import heat_map as heat_map
    from radiofix.api.behaviour import occupancy as occupancy
    from radiofix.api.behaviour import visits as visits
    from radiofix.api.calibration import calibrate as calibrate
    from radiofix.api.checking import Checkup as Checkup
    from radiofix.api.checking import check as check
    from radiofix.api.conversion import convert as convert
    from radiofix.api.demonstration import demo as demo
    from radiofix.api.estimators import CompoundLocator as CompoundLocator
    from radiofix.api.estimators import ForestLocator as ForestLocator
    from radiofix.api.estimators import KnnLocator as KnnLocator
    from radiofix.api.evaluation import Evaluation as Evaluation
    from radiofix.api.evaluation import evaluate as evaluate
    from radiofix.api.links import resample as resample
    from radiofix.api.pictures import plot as plot
    from radiofix.api.pictures import plot_errors as plot_errors
    from radiofix.api.pictures import plot_link as plot_link
    from radiofix.api.reporting import report as report
    from radiofix.api.scoring import score as score
    from radiofix.api.simulating import simulate as simulate
    from radiofix.api.streaming import Tracker as Tracker
    from radiofix.api.tracking import track as track
    from radiofix.api.walking import steps as steps
    from radiofix.errors import InputError as InputError
    from radiofix.io.sites.site_file import read_site as read_site
    from radiofix.lateration.gp import ExponentialGP as ExponentialGP
    from radiofix.methods.model import Model as Model
    from radiofix.service.serving import serve as serve
    from radiofix.simulation.scenario import Simulation as Simulation
    from radiofix.site.schema import Site as Site
    from radiofix.tracker.parameters import Parameters as Parameters

_HOMES = {
    "Parameters": "tracker.parameters",
    "ExponentialGP": "lateration.gp",
    "InputError": "errors",
    "Model": "methods.model",
    "Scores": "analysis.scores",
    "Simulation": "simulation.scenario",
    "Site": "site.schema",
    "Tracker": "api.streaming",
    "calibrate": "api.calibration",
    "convert": "api.conversion",
    "demo": "api.demonstration",
    "plot": "api.pictures",
    "plot_errors": "api.pictures",
    "plot_link": "api.pictures",
    "read_site": "io.sites.site_file",
    "resample": "api.links",
    "score": "api.scoring",
    "serve": "service.serving",
    "simulate": "api.simulating",
    "evaluate": "api.evaluation",
    "Evaluation": "api.evaluation",
    "steps": "api.walking",
    "KnnLocator": "api.estimators",
    "ForestLocator": "api.estimators",
    "CompoundLocator": "api.estimators",
    "visits": "api.behaviour",
    "dwell": "api.behaviour",
    "occupancy": "api.behaviour",
    "flows": "api.behaviour",
    "heat_map": "api.behaviour",
    "report": "api.reporting",
    "HeatMap": "analysis.heat",
    "Summary": "analysis.summary",
    "check": "api.checking",
    "Checkup": "api.checking",
    "track": "api.tracking",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'radiofix' has no attribute {name!r}")
        return getattr(import_module(f"radiofix.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
