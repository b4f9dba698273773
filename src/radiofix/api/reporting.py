"""A track as a page to send."""

from collections.abc import Sequence

import numpy as np

from radiofix.analysis.summary import Summary
from radiofix.analysis.timeline import Timeline
from radiofix.api.inputs import SiteSource
from radiofix.data.ids import code_of
from radiofix.errors import InputError, log
from radiofix.io.files import FilePath, Sources
from radiofix.io.output import check_output, whole_file
from radiofix.io.positions import read_tracks
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import ReadOptions
from radiofix.kernels.arrays import Floats, owners_of
from radiofix.plots.report import render
from radiofix.plots.style import COLOURS

_POINTS_A_TRACK = 5000


def report(
    track: Sources, *, site: SiteSource, output: FilePath, devices: Sequence[str] | None = None
) -> Summary:
    """Write one self-contained HTML page, and return its figures.

    It holds aggregates only, unless `devices` names some whose tracks are to be drawn.
    """
    check_output(output, [track, site], (".html", ".htm"))
    if len(devices or ()) > len(COLOURS):
        raise InputError(f"A report can draw up to {len(COLOURS)} single tracks.")
    plan = read_site(site)
    tracks = read_tracks(track, ReadOptions(timezone=plan.timezone))
    if not tracks.placed:
        raise InputError(f"{tracks.source} has no positions.")
    lines = {name: _lines(Timeline.of(tracks.around(name), plan), name) for name in devices or ()}
    summary = Summary.of(tracks, plan)
    if not summary.visitors:
        log.warning(f"The report has no visitors. {summary.why_no_visitors}")
    page = render(summary, lines)
    with whole_file(output) as file:
        file.write(page.encode())
    return summary


def _lines(timeline: Timeline, device: str) -> list[Floats]:
    rows = np.flatnonzero(timeline.row_device == code_of(device, timeline.device_ids, "device"))
    rows = rows[:: len(rows) // _POINTS_A_TRACK + 1]
    breaks = np.flatnonzero(np.diff(owners_of(timeline.starts)[rows])) + 1
    return [
        np.insert(
            np.where((timeline.floor[rows] == floor)[:, None], timeline.xy[rows], np.nan),
            breaks,
            np.nan,
            axis=0,
        )
        for floor in range(len(timeline.site.floor_ids))
    ]
