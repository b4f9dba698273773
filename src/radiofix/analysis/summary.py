"""The aggregates that a report shows, and which devices count as visitors. None is named."""

from collections import Counter
from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np
import polars as pl
import shapely

from radiofix.analysis.heat import HeatMap
from radiofix.analysis.timeline import Timeline, timelines
from radiofix.analysis.visits import (
    bin_edges,
    dwell_of,
    flows_of,
    joined_runs,
    mean_present,
    mean_while_recorded,
    recorded_hours,
    runs_of,
    visits_of,
)
from radiofix.batch.tracks import Tracks
from radiofix.data.ids import Labels
from radiofix.data.pseudonyms import is_pseudonym, is_randomised, load_key, pseudonym
from radiofix.kernels.arrays import Bools, Codes, Floats
from radiofix.site.layout import polygon
from radiofix.site.schema import Site

_EARLIEST_EPOCH_S = 5e8
_BINS_S = (10, 30, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400)
_MOST_BINS = 60
_WIDEST_RADIUS_MM = 500_000
_QUARTER_HOUR_S = 900.0  # Every time zone is a whole number of these from UTC.
VISITOR, FIXED, PASSING, OWN = range(4)
SHORTEST_VISIT_S = 30.0
FIXED_FOR_S = 2 * 3600.0
FIXED_WITHIN_M = 3.0
_EDGE_M = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """Dwell, occupancy, flows and heat are those of visitors only."""

    site: Site
    span: tuple[float, float]
    on_calendar: bool  # whether its times are dates, or only seconds on some clock
    visitors: int
    fixed: int
    passing: int
    own: int
    randomised_share: float | None  # of the devices whose ids are addresses
    median_visit_s: float | None
    visitor_seconds: float
    heat: list[HeatMap]
    dwell: pl.DataFrame
    flows: pl.DataFrame
    edges: Floats
    present: Floats  # the mean number of visitors between each two edges; NaN in a gap
    by_hour: Floats | None  # the same for each hour of the site's day
    rows: int
    placed_share: float
    median_radius_m: float | None
    p90_radius_m: float | None

    @property
    def why_no_visitors(self) -> str:
        return (
            f"Of the devices, {self.passing:,} were outside or heard for under "
            f"{SHORTEST_VISIT_S:g} s, as when phones keep changing address; {self.fixed:,} never "
            f"moved; and {self.own:,} are the site's own."
        )

    @classmethod
    def of(cls, tracks: Tracks, site: Site) -> Self:
        tally = _Tally(site, tracks.extent)
        for timeline in timelines(tracks, site):
            tally.add(timeline)
        _, runs = joined_runs(tally.runs)
        recorded, runs = recorded_hours(runs, site.timezone), runs.filter("visiting")
        stays = runs.group_by("stay").agg(pl.min("enter"), pl.max("leave"))
        lengths = (stays["leave"] - stays["enter"]).to_numpy()
        span = tally.span
        bin_s = next(
            (s for s in _BINS_S if span[1] - span[0] <= s * _MOST_BINS),
            (span[1] - span[0]) / _MOST_BINS,
        )
        on_calendar = tracks.dated or span[0] >= _EARLIEST_EPOCH_S
        others, randomised = tally.addresses[False], tally.addresses[True]
        edges = bin_edges(recorded, bin_s)
        return cls(
            site=site,
            span=span,
            on_calendar=on_calendar,
            visitors=int(tally.kinds[VISITOR]),
            fixed=int(tally.kinds[FIXED]),
            passing=int(tally.kinds[PASSING]),
            own=int(tally.kinds[OWN]),
            randomised_share=randomised / (randomised + others) if randomised or others else None,
            median_visit_s=float(np.median(lengths)) if len(lengths) else None,
            visitor_seconds=float(lengths.sum()),
            heat=tally.heat,
            dwell=dwell_of(visits_of(runs, site), site),
            flows=flows_of(runs),
            edges=edges,
            present=mean_while_recorded(mean_present(stays, edges), mean_present(recorded, edges)),
            by_hour=_by_hour(stays, recorded, site.timezone) if on_calendar else None,
            rows=tracks.rows,
            placed_share=tracks.placed / tracks.rows,
            median_radius_m=tally.radius_m(0.5),
            p90_radius_m=tally.radius_m(0.9),
        )


class _Tally:
    """What adds up over the timelines, each of which holds its devices whole."""

    def __init__(self, site: Site, extent: Floats) -> None:
        self.runs: list[tuple[tuple[str, ...], pl.DataFrame]] = []
        self.heat: list[HeatMap] = []
        self.kinds, self.addresses = Counter[int](), Counter[bool | None]()
        self.span = np.inf, -np.inf
        self._floors, self._extent = range(len(site.floor_ids)), extent
        self._radii = np.zeros(_WIDEST_RADIUS_MM + 1, np.int64)

    def add(self, timeline: Timeline) -> None:
        kind, runs = _kinds_of(timeline), runs_of(timeline)
        visiting = kind[runs["device"].to_numpy()] == VISITOR
        self.runs.append((timeline.device_ids, runs.with_columns(visiting=visiting)))
        self.kinds.update(kind.tolist())
        self.addresses.update(map(is_randomised, timeline.device_ids))
        first, last = self.span
        self.span = float(timeline.time.min(initial=first)), float(timeline.time.max(initial=last))
        counted = (kind == VISITOR)[timeline.row_device]
        heat = [HeatMap.of(timeline, floor, counted, self._extent) for floor in self._floors]
        self.heat = list(map(add, self.heat, heat)) or heat
        radius = timeline.radius[counted & ~np.isnan(timeline.radius)]
        millimetres = np.clip(radius * 1000, 0, _WIDEST_RADIUS_MM).round().astype(np.int64)
        self._radii += np.bincount(millimetres, minlength=len(self._radii))

    def radius_m(self, share: float) -> float | None:
        below = np.cumsum(self._radii)
        return float(np.searchsorted(below, share * below[-1]) / 1000) if below[-1] else None


def _by_hour(stays: pl.DataFrame, recorded: pl.DataFrame, timezone: str) -> Floats:
    """Return the mean number present in each hour of the day, over the recorded days."""
    edges = bin_edges(recorded, _QUARTER_HOUR_S)
    utc = pl.from_epoch(pl.Series(edges[:-1].astype(np.int64))).dt.replace_time_zone("UTC")
    hour = utc.dt.convert_time_zone(timezone).dt.hour().to_numpy()
    sums = (np.bincount(hour, mean_present(spans, edges), 24) for spans in (stays, recorded))
    return mean_while_recorded(*(total.astype(np.float64) for total in sums))


def _kinds_of(timeline: Timeline) -> Codes:
    """Return each device's kind, such as VISITOR. One that was never placed is passing."""
    device, seconds = timeline.row_device, timeline.seconds
    total = np.bincount(device, seconds, len(timeline.device_ids))

    def mean(values: Floats) -> Floats:
        return np.bincount(device, values * seconds, len(total)) / np.maximum(total, 1e-9)

    spread = sum(mean((axis - mean(axis)[device]) ** 2) for axis in timeline.xy.T)
    # Methods with no outside pin a passer-by to the outline, or put it beyond.
    inside = np.ones(len(device))
    for number, floor in enumerate(timeline.site.floors):
        shapely.prepare(area := polygon(floor.outline).buffer(-_EDGE_M))
        rows = (timeline.floor == number) & np.isnan(timeline.radius)
        inside[rows] = shapely.contains_xy(area, timeline.xy[rows, 0], timeline.xy[rows, 1])
    passing = (total < SHORTEST_VISIT_S) | (mean(inside) < 0.25)
    fixed = (total >= FIXED_FOR_S) & (np.sqrt(spread) <= FIXED_WITHIN_M)
    kinds = np.select([_is_own(timeline), fixed, passing], [OWN, FIXED, PASSING], VISITOR)
    return kinds.astype(np.int32)


def _is_own(timeline: Timeline) -> Bools:
    """A track may have the site's devices under their ids, or under this user's pseudonyms."""
    own = [device.id for device in timeline.site.devices]
    if own and any(map(is_pseudonym, timeline.device_ids)):
        key = load_key()
        own += [pseudonym(device, key) for device in own]
    return Labels.each(timeline.device_ids).codes_in(own) >= 0
