"""What a track says of its visitors: visits, dwell, occupancy, flows and heat."""

from typing import Any, overload

import numpy as np
import polars as pl

from radiofix.analysis.heat import HeatMap
from radiofix.analysis.timeline import Timeline
from radiofix.analysis.visits import bin_edges, dwell_of, flows_of, mean_present, runs_of, visits_of
from radiofix.api.inputs import SiteSource
from radiofix.core.durations import Duration, seconds
from radiofix.core.errors import InputError
from radiofix.core.ids import Labels
from radiofix.core.presence import AWAY_AFTER_S
from radiofix.core.site import Site
from radiofix.formats.files import Sources
from radiofix.formats.output import TABLE_SUFFIXES, Output, check_output, deliver
from radiofix.formats.positions import TRACK, id_column, read_positions, time_column
from radiofix.formats.site_file import read_site
from radiofix.formats.times import Dialect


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

    A gap in the track of up to `away_after` is part of the stay; a longer one ends it.
    """
    check_output(output, [track, site], TABLE_SUFFIXES)
    timeline = _zoned(track, site, seconds(away_after, "--away-after"))
    found = visits_of(runs_of(timeline), timeline.site)
    enter, leave = (
        time_column(found[c].to_numpy(), dated=timeline.dated).alias(c) for c in ("enter", "leave")
    )
    device = id_column("device", Labels(timeline.device_ids, found["device"].to_numpy()))
    return deliver(
        [_named(found, timeline.site, "zone").with_columns(device, enter, leave)], output
    )


def dwell(track: Sources, *, site: SiteSource) -> pl.DataFrame:
    """Return `zone, visits, devices, seconds, mean_seconds, median_seconds`, the busiest first."""
    timeline = _zoned(track, site)
    found = dwell_of(visits_of(runs_of(timeline), timeline.site), timeline.site)
    return _named(found, timeline.site, "zone")


def occupancy(track: Sources, *, site: SiteSource, every: Duration = "1m") -> pl.DataFrame:
    """Return `time, zone, devices`: the mean number present from each time to the next.

    The rows with no zone are for the whole site.
    """
    timeline = timeline_of(track, site)
    runs, zones = runs_of(timeline), timeline.site.zones
    edges = bin_edges(runs, seconds(every, "every"), len(zones) + 1)
    found = visits_of(runs, timeline.site)
    spans = {None: runs} | {zone.id: found.filter(zone=i) for i, zone in enumerate(zones)}
    time = time_column(edges[:-1], dated=timeline.dated).to_frame()
    return pl.concat(
        time.with_columns(zone=pl.lit(zone, pl.String), devices=mean_present(own, edges))
        for zone, own in spans.items()
    )


def flows(track: Sources, *, site: SiteSource) -> pl.DataFrame:
    """Return `origin, destination, moves`: how often one innermost zone followed another."""
    timeline = _zoned(track, site)
    return _named(flows_of(runs_of(timeline)), timeline.site, "origin", "destination")


def heat_map(
    track: Sources, *, site: SiteSource, cell_m: float | None = None
) -> dict[str, HeatMap]:
    """Return, for each floor, the seconds spent in each cell."""
    timeline = timeline_of(track, site)
    everyone, floors = np.ones(len(timeline.time), bool), timeline.site.floor_ids
    return {name: HeatMap.of(timeline, i, everyone, cell_m) for i, name in enumerate(floors)}


def timeline_of(track: Sources, site: SiteSource, away_after_s: float = AWAY_AFTER_S) -> Timeline:
    plan = read_site(site)
    positions = read_positions(track, TRACK, Dialect(timezone=plan.timezone))
    return Timeline.of(positions, plan, away_after_s=away_after_s)


def _zoned(track: Sources, site: SiteSource, away_after_s: float = AWAY_AFTER_S) -> Timeline:
    if not (plan := read_site(site)).zones:
        raise InputError("The site has no zones. Add [[zones]], each with an id and an outline.")
    return timeline_of(track, plan, away_after_s)


def _named(table: pl.DataFrame, site: Site, *columns: str) -> pl.DataFrame:
    ids = tuple(zone.id for zone in site.zones)
    return table.with_columns(id_column(c, Labels(ids, table[c].to_numpy())) for c in columns)
