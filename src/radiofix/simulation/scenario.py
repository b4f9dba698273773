"""Whole simulations: a site, what its anchors heard, and what really happened."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from radiofix.errors import InputError, counted, suggestion
from radiofix.kernels.arrays import Floats
from radiofix.simulation import home, shop
from radiofix.simulation.geometry import spread_out
from radiofix.simulation.radio import HOME_BLUETOOTH, STORE_WIFI, Radio
from radiofix.simulation.reception import (
    PHONE_PACKETS_PER_S,
    STAMP_DELAY_S,
    bursty_times,
    hear,
    readings_table,
    receive,
    steady_times,
)
from radiofix.simulation.walk import Roadmap, Walk
from radiofix.simulation.world import Draw, World, generator
from radiofix.site.schema import Site

__all__ = [
    "Kind",
    "Radio",
    "RouteSimulation",
    "Simulation",
    "Walk",
    "World",
    "build_world",
    "bursty_times",
    "hear",
    "simulate_route",
    "simulate_site",
    "steady_times",
]

Kind = Literal["store", "home"]

MAX_READINGS = 50_000_000
MAX_DEVICES = 100_000
MAX_DURATION_S = 366 * 86_400.0
_ROUTE_PACKETS_PER_S = 0.75
_READINGS_PER_PACKET = 12  # on the high side, for both kinds
_SURVEY_PACKETS, _SURVEY_PACKETS_PER_S, _BETWEEN_POINTS_S = 50, 4 / 3, 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Simulation:
    site: Site
    readings: pl.DataFrame  # time, device, anchor, rssi, packet
    truth: pl.DataFrame  # time, device, x, y, floor
    survey: pl.DataFrame  # readings with x, y, floor

    def at_packets(self) -> pl.DataFrame:
        """Return the truth at the time of each packet that was heard."""
        gap = pl.col("time").diff().over("device", "packet").fill_null(math.inf)
        sent = self.readings.filter(gap > 1).select("time", "device")
        return sent.join_asof(
            self.truth, on="time", by="device", strategy="nearest", check_sortedness=False
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteSimulation(Simulation):
    path: pl.DataFrame  # x, y: the vertices of one lap


@dataclass(frozen=True, slots=True, kw_only=True)
class _Setting:
    site: Callable[[np.random.Generator], Site]
    radio: Radio
    walk: Callable[[Roadmap, float, np.random.Generator], Walk]
    traffic: Callable[..., Floats]
    packets_per_s: float
    rate_spread: float  # of the logarithm, between devices
    visitor: str
    devices: int
    passers_per_visitor: float
    usual_visit_s: float
    spacing_m: float
    clearance_m: float
    survey_points_per_floor: int


_SETTINGS = {
    "store": _Setting(
        site=shop.store_site,
        radio=STORE_WIFI,
        walk=shop.shopper_walk,
        traffic=bursty_times,
        packets_per_s=PHONE_PACKETS_PER_S,
        rate_spread=0.5,
        visitor="shopper-{:03}",
        devices=40,
        passers_per_visitor=0.25,
        usual_visit_s=shop.USUAL_VISIT_S,
        spacing_m=2.0,
        clearance_m=0.65,
        survey_points_per_floor=120,
    ),
    "home": _Setting(
        site=home.home_site,
        radio=HOME_BLUETOOTH,
        walk=home.resident_walk,
        traffic=steady_times,
        packets_per_s=1.0,
        rate_spread=0.15,
        visitor="resident-{}",
        devices=3,
        passers_per_visitor=0.0,
        usual_visit_s=math.inf,
        spacing_m=0.7,
        clearance_m=0.36,
        survey_points_per_floor=25,
    ),
}


def build_world(kind: Kind, seed: int = 0) -> World:
    """Return the site and the hidden radio truth that `simulate_site` uses for this seed."""
    setting = _setting(kind)
    return World.from_site(setting.site(generator(seed, Draw.SITE)), seed, setting.radio)


def simulate_site(
    kind: Kind, *, devices: int | None = None, duration_s: float = 600.0, seed: int = 0
) -> Simulation:
    """Simulate `devices` visitors (40 in the store, 3 in the home), and any passers-by on top."""
    setting = _setting(kind)
    devices = setting.devices if devices is None else devices
    if not 1 <= devices <= MAX_DEVICES:
        raise InputError(f"Cannot simulate {devices:,} devices. Give 1 to {MAX_DEVICES:,}.")
    if not 0 < duration_s <= MAX_DURATION_S:
        raise InputError(f"Cannot simulate {duration_s:g} s. Give more than 0 s, and up to a year.")
    _require_size(
        devices * min(duration_s, setting.usual_visit_s) * setting.packets_per_s,
        f"{counted(devices, 'device')} for {duration_s:,.0f} s",
        "fewer devices or a shorter duration",
    )
    world, roadmap, survey = _surveyed_world(kind, seed)
    received, truth = {}, []

    def record(device: str, walk: Walk, rng: np.random.Generator) -> None:
        rate = setting.packets_per_s * rng.lognormal(0, setting.rate_spread)
        time_s = setting.traffic(walk.start_s, walk.end_s - STAMP_DELAY_S, rng, packets_per_s=rate)
        power_db = rng.normal(0, world.radio.power_spread_db)
        received[device] = receive(world, walk, time_s, power_db, rng)
        truth.append(walk.truth(device))

    for number in range(1, devices + 1):
        rng = generator(seed, Draw.VISITOR, number)
        record(setting.visitor.format(number), setting.walk(roadmap, duration_s, rng), rng)
    for number in range(1, int(devices * setting.passers_per_visitor) + 1):
        rng = generator(seed, Draw.PASSER, number)
        record(f"passer-{number:03}", shop.passer_walk(duration_s, rng), rng)
    return Simulation(
        site=world.site,
        readings=readings_table(world, received),
        truth=pl.concat(truth).sort("time", maintain_order=True),
        survey=survey,
    )


def simulate_route(*, laps: int = 5, seed: int = 0) -> RouteSimulation:
    """Simulate one device, "walker", going round a fixed 496 m loop of the store at 1.4 m/s."""
    if laps < 1:
        raise InputError(f"Cannot walk {laps} laps. Give 1 or more.")
    lap_packets = Walk.along(shop.ROUTE).end_s * _ROUTE_PACKETS_PER_S
    _require_size(laps * math.ceil(lap_packets), counted(laps, "lap"), "fewer laps")
    world, _, survey = _surveyed_world("store", seed)
    walk, rng = Walk.along(shop.ROUTE[:1] + shop.ROUTE[1:] * laps), generator(seed, Draw.ROUTE)
    time_s = bursty_times(0, walk.end_s - STAMP_DELAY_S, rng, packets_per_s=_ROUTE_PACKETS_PER_S)
    return RouteSimulation(
        site=world.site,
        readings=hear(world, walk, time_s, 0.0, rng, device="walker"),
        truth=walk.truth("walker"),
        survey=survey,
        path=pl.DataFrame(np.array(shop.ROUTE), schema=["x", "y"], orient="row"),
    )


def _setting(kind: str) -> _Setting:
    if kind not in _SETTINGS:
        fix = suggestion(kind, _SETTINGS) or " Choose 'store' or 'home'."
        raise InputError(f"There is no simulated site {kind!r}.{fix}")
    return _SETTINGS[kind]


def _require_size(packets: float, asked: str, remedy: str) -> None:
    readings = round(packets * _READINGS_PER_PACKET)
    if readings > MAX_READINGS:
        raise InputError(
            f"{asked} would make about {readings:,} readings, and the limit is "
            f"{MAX_READINGS:,}. Ask for {remedy}."
        )


def _surveyed_world(kind: Kind, seed: int) -> tuple[World, Roadmap, pl.DataFrame]:
    setting, world = _setting(kind), build_world(kind, seed)
    rng = generator(seed, Draw.ROADMAP)
    roadmap = Roadmap(world.site, rng, spacing_m=setting.spacing_m, clearance_m=setting.clearance_m)
    rng = generator(seed, Draw.SURVEY)
    return world, roadmap, _survey(world, roadmap, setting.survey_points_per_floor, rng)


def _survey(
    world: World, roadmap: Roadmap, points_per_floor: int, rng: np.random.Generator
) -> pl.DataFrame:
    """One phone stands at known places in turn, under a new device id at each."""
    stand_s = _SURVEY_PACKETS / _SURVEY_PACKETS_PER_S
    received: dict[str, pl.DataFrame] = {}
    points = []
    for floor in world.layout.floor_ids:
        places = roadmap.xy[roadmap.on_floor(floor)].round(2)
        for x, y in places[spread_out(places, points_per_floor, 4, rng)].tolist():
            start_s = len(received) * (stand_s + _BETWEEN_POINTS_S)
            end_s = start_s + stand_s
            time_s = steady_times(start_s, end_s, rng, packets_per_s=_SURVEY_PACKETS_PER_S)
            device = f"survey-{len(received) + 1:03}"
            received[device] = receive(world, Walk(start_s, x, y, floor), time_s, 0.0, rng)
            points.append({"device": device, "x": x, "y": y, "floor": floor})
    readings = readings_table(world, received)
    return readings.join(pl.DataFrame(points), on="device", maintain_order="left")
