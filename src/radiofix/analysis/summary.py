"""The aggregates that a report shows. None of them names a device."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from radiofix.analysis.crowd import FIXED, PASSING, VISITOR, kinds_of
from radiofix.analysis.heat import HeatMap
from radiofix.analysis.timeline import Timeline
from radiofix.analysis.visits import bin_edges, dwell_of, flows_of, mean_present, runs_of, visits_of
from radiofix.core.arrays import Floats
from radiofix.core.pseudonyms import is_randomised
from radiofix.core.site import Site

_EARLIEST_EPOCH_S = 5e8
_BINS_S = (10, 30, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400)
_MOST_BINS = 60
_QUARTER_HOUR_S = 900.0  # Every time zone is a whole number of these from UTC.


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """Dwell, occupancy, flows and heat are those of visitors only."""

    site: Site
    span: tuple[float, float]
    on_calendar: bool  # whether its times are dates, or only seconds on some clock
    visitors: int
    fixed: int
    passing: int
    randomised_share: float | None  # of the devices whose ids are addresses
    median_visit_s: float | None
    visitor_seconds: float
    heat: list[HeatMap]
    dwell: pl.DataFrame
    flows: pl.DataFrame
    edges: Floats
    present: Floats  # the mean number of visitors between each two edges
    by_hour: Floats | None  # the same for each hour of the site's day
    rows: int
    placed_share: float
    median_radius_m: float | None
    p90_radius_m: float | None

    @classmethod
    def of(cls, timeline: Timeline, *, rows: int, placed: int) -> Self:
        site, kind = timeline.site, kinds_of(timeline)
        runs = runs_of(timeline)
        runs = runs.filter(kind[runs["device"].to_numpy()] == VISITOR)
        stays = runs.group_by("stay").agg(pl.min("enter"), pl.max("leave"))
        lengths = (stays["leave"] - stays["enter"]).to_numpy()
        span = (float(timeline.time.min()), float(timeline.time.max()))
        bin_s = next(
            (s for s in _BINS_S if span[1] - span[0] <= s * _MOST_BINS),
            (span[1] - span[0]) / _MOST_BINS,
        )
        on_calendar = timeline.dated or span[0] >= _EARLIEST_EPOCH_S
        counted = (kind == VISITOR)[timeline.row_device]
        flags = [flag for flag in map(is_randomised, timeline.device_ids) if flag is not None]
        radius = timeline.radius[counted & ~np.isnan(timeline.radius)]
        median_m, p90_m = np.quantile(radius, [0.5, 0.9]).tolist() if len(radius) else (None, None)
        edges = bin_edges(stays, bin_s)
        return cls(
            site=site,
            span=span,
            on_calendar=on_calendar,
            visitors=int((kind == VISITOR).sum()),
            fixed=int((kind == FIXED).sum()),
            passing=int((kind == PASSING).sum()),
            randomised_share=float(np.mean(flags)) if flags else None,
            median_visit_s=float(np.median(lengths)) if len(lengths) else None,
            visitor_seconds=float(lengths.sum()),
            heat=[HeatMap.of(timeline, floor, counted) for floor in range(len(site.floor_ids))],
            dwell=dwell_of(visits_of(runs, site), site),
            flows=flows_of(runs),
            edges=edges,
            present=mean_present(stays, edges),
            by_hour=_by_hour(stays, site.timezone) if on_calendar and len(stays) else None,
            rows=rows,
            placed_share=placed / rows,
            median_radius_m=median_m,
            p90_radius_m=p90_m,
        )


def _by_hour(stays: pl.DataFrame, timezone: str) -> Floats:
    """Return the mean number present in each hour of the day, over the recorded days."""
    edges = bin_edges(stays, _QUARTER_HOUR_S)
    utc = pl.from_epoch(pl.Series(edges[:-1].astype(np.int64))).dt.replace_time_zone("UTC")
    hour = utc.dt.convert_time_zone(timezone).dt.hour().to_numpy()
    quarters = np.maximum(np.bincount(hour, minlength=24), 1)
    return np.bincount(hour, mean_present(stays, edges), 24) / quarters
