"""What a track says of its visitors: visits, dwell, occupancy, flows and heat."""

from typing import Any, NamedTuple, overload

import polars as pl

from radiofix.analysis.heat import HeatMap
from radiofix.analysis.timeline import timelines
from radiofix.analysis.visits import (
    bin_edges,
    dwell_of,
    flows_of,
    joined_runs,
    mean_present,
    recorded_hours,
    runs_of,
    visits_of,
)
from radiofix.api.inputs import SiteSource
from radiofix.data.durations import Duration, seconds
from radiofix.data.ids import Labels
from radiofix.data.presence import AWAY_AFTER_S
from radiofix.errors import InputError
from radiofix.io.files import Sources
from radiofix.io.output import TABLE_SUFFIXES, Output, check_output, deliver
from radiofix.io.positions import id_column, read_tracks, time_column
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import ReadOptions
from radiofix.site.schema import Site


@overload
def visits(track: Sources, *, output: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def visits(track: Sources, *, output: Output, **options: Any) -> None: ...
def visits(  # type: ignore[misc]
    track: Sources,
    *,
    site: SiteSource,
    output: Output | None = None,
    away_after: Duration = AWAY_AFTER_S,
) -> pl.DataFrame | None:
    """Return `device, zone, enter, leave, seconds`. A stay counts for the enclosing zones too.

    A silence of up to `away_after` is part of the stay; a longer one ends it.
    """
    check_output(output, [track, site], TABLE_SUFFIXES)
    runs = _runs(track, _zoned(site), seconds(away_after, "--away-after"))
    found = visits_of(runs.table, runs.site)
    enter, leave = (
        time_column(found[c].to_numpy(), dated=runs.dated).alias(c) for c in ("enter", "leave")
    )
    device = id_column("device", Labels(runs.device_ids, found["device"].to_numpy()))
    return deliver([_named(found, runs.site, "zone").with_columns(device, enter, leave)], output)


def dwell(track: Sources, *, site: SiteSource) -> pl.DataFrame:
    """Return `zone, visits, devices, seconds, mean_seconds, median_seconds`, the busiest first."""
    runs = _runs(track, _zoned(site))
    return _named(dwell_of(visits_of(runs.table, runs.site), runs.site), runs.site, "zone")


def occupancy(track: Sources, *, site: SiteSource, every: Duration = "1m") -> pl.DataFrame:
    """Return `time, zone, devices`: the mean number present from each time to the next.

    The rows with no zone are for the whole site. An hour with no device at all is a gap.
    """
    runs, plan, _, dated = _runs(track, read_site(site))
    edges = bin_edges(runs, seconds(every, "every"), len(plan.zones) + 1)
    found = visits_of(runs, plan)
    spans = {None: runs} | {zone.id: found.filter(zone=i) for i, zone in enumerate(plan.zones)}
    time = time_column(edges[:-1], dated=dated).to_frame()
    recorded = pl.lit(mean_present(recorded_hours(runs, plan.timezone), edges) > 0)
    return pl.concat(
        time.with_columns(
            zone=pl.lit(zone, pl.String), devices=pl.when(recorded).then(mean_present(own, edges))
        )
        for zone, own in spans.items()
    )


def flows(track: Sources, *, site: SiteSource) -> pl.DataFrame:
    """Return `origin, destination, moves`: how often one innermost zone followed another."""
    runs = _runs(track, _zoned(site))
    return _named(flows_of(runs.table), runs.site, "origin", "destination")


def heat_map(
    track: Sources, *, site: SiteSource, cell_m: float | None = None
) -> dict[str, HeatMap]:
    """Return, for each floor, the seconds spent in each cell."""
    plan, heat = read_site(site), dict[str, HeatMap]()
    tracks = read_tracks(track, ReadOptions(timezone=plan.timezone))
    for timeline in timelines(tracks, plan):
        for floor, name in enumerate(plan.floor_ids):
            own = HeatMap.of(timeline, floor, timeline.floor >= 0, tracks.extent, cell_m)
            heat[name] = heat[name] + own if name in heat else own
    return heat


class _Runs(NamedTuple):
    table: pl.DataFrame
    site: Site
    device_ids: tuple[str, ...]
    dated: bool


def _runs(track: Sources, site: Site, away_after_s: float = AWAY_AFTER_S) -> _Runs:
    tracks = read_tracks(track, ReadOptions(timezone=site.timezone))
    parts = [(own.device_ids, runs_of(own)) for own in timelines(tracks, site, away_after_s)]
    device, table = joined_runs(parts)
    return _Runs(table, site, device.names, tracks.dated)


def _zoned(site: SiteSource) -> Site:
    if not (plan := read_site(site)).zones:
        raise InputError("The site has no zones. Add [[zones]], each with an id and an outline.")
    return plan


def _named(table: pl.DataFrame, site: Site, *columns: str) -> pl.DataFrame:
    ids = tuple(zone.id for zone in site.zones)
    return table.with_columns(id_column(c, Labels(ids, table[c].to_numpy())) for c in columns)
