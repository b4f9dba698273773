"""The report: one HTML page that needs nothing else, and runs no script."""

import base64
import io
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import imsave
from scipy.ndimage import gaussian_filter

from radiofix.analysis.heat import HeatMap
from radiofix.analysis.summary import FIXED_FOR_S, SHORTEST_VISIT_S, Summary
from radiofix.kernels.arrays import Floats
from radiofix.plots.style import COLOURS
from radiofix.site.layout import polygon

_SHOWN_ZONES, _SHOWN_FLOWS, _LABELLED_ZONES, _TIME_LABELS = 40, 12, 30, 4
_HOUR_LABELS = {hour: f"{hour:02}:00" for hour in range(0, 24, 6)}
_BLUR_CELLS = 2.0
_HEAT = LinearSegmentedColormap.from_list(
    "heat", ["#ffe08a00", "#ffd166b0", "#f4842fe0", "#c4243ff0", "#5c0f45ff"]
)

# A device's line on each floor, broken by NaN.
Lines = Mapping[str, list[Floats]]


def render(summary: Summary, tracks: Lines) -> str:
    pages = Environment(
        loader=PackageLoader("radiofix.plots"), autoescape=True, undefined=StrictUndefined
    )
    pages.filters.update(duration=_duration, count="{:,}".format, percent="{:.0%}".format)
    zones, hours = [zone.id for zone in summary.site.zones], summary.by_hour
    return pages.get_template("report.html").render(
        s=summary,
        fixed_for_s=FIXED_FOR_S,
        shortest_visit_s=SHORTEST_VISIT_S,
        period=_period(summary),
        floors=[_floor(summary, i, png, tracks) for i, png in enumerate(_heat_pngs(summary.heat))],
        tracks=list(zip(tracks, COLOURS, strict=False)),
        dwell=[
            row | {"zone": zones[row["zone"]]}
            for row in summary.dwell.head(_SHOWN_ZONES).to_dicts()
        ],
        flows=[
            (zones[a], zones[b], moves) for a, b, moves in summary.flows.head(_SHOWN_FLOWS).rows()
        ],
        over_time=_over_time(summary),
        by_hour=None if hours is None else _bars(hours, _HOUR_LABELS, "that hour of each day"),
    )


def _floor(summary: Summary, number: int, png: str, tracks: Lines) -> dict[str, Any]:
    """Return a floor as SVG: in metres from its top left corner, with y downward."""
    site, heat = summary.site, summary.heat[number]
    left, bottom, right, top = heat.bounds

    def path(points: Any, close: str = "Z") -> str:
        steps, pen = [], "M"
        for x, y in points:
            if x == x:
                steps.append(f"{pen}{x - left:.2f} {top - y:.2f}")
            pen = "L" if x == x else "M"
        return "".join(steps) + close

    plan = site.floors[number] if site.floors else None
    zones = [zone for zone in site.zones if zone.floor in (None, heat.floor)]
    rank = {site.zones[zone].id: i for i, zone in enumerate(summary.dwell["zone"])}
    labels = [
        (zone.id, point.x - left, top - point.y)
        for zone in sorted(zones, key=lambda zone: rank[zone.id])[:_LABELLED_ZONES]
        for point in [polygon(zone.outline).representative_point()]
    ]
    return {
        "id": heat.floor,
        "heat": png,
        "width": right - left,
        "height": top - bottom,
        "outline": path(plan.outline) if plan else "",
        "obstacles": [path(ring) for ring in plan.obstacles] if plan else [],
        "walls": "".join(path(line, "") for line in plan.walls) if plan else "",
        "zones": "".join(path(zone.outline) for zone in zones),
        "labels": labels,
        "tracks": [path(lines[number], "") for lines in tracks.values()],
    }


def _heat_pngs(floors: list[HeatMap]) -> list[str]:
    """All floors share one key, and so one scale of seconds a square metre."""
    blurred = [gaussian_filter(heat.seconds, _BLUR_CELLS) / heat.cell_m**2 for heat in floors]
    hottest = max((np.quantile(own[own > 0], 0.995) for own in blurred if own.any()), default=1.0)
    return [_png(own / hottest) for own in blurred]


def _png(heat: Floats) -> str:
    # The power lets aisles show beside the places where people queue.
    imsave(
        png := io.BytesIO(),
        heat**0.65,
        cmap=_HEAT,
        vmin=0,
        vmax=1,
        origin="lower",
        metadata={"Software": "radiofix"},
    )
    return base64.b64encode(png.getvalue()).decode()


def _over_time(summary: Summary) -> dict[str, Any]:
    edges, days = summary.edges, summary.span[1] - summary.span[0] > 86_400
    marks = range(0, len(edges) - 1, max(-(-(len(edges) - 1) // _TIME_LABELS), 1))
    if summary.on_calendar:
        style = "%d %b %H:%M" if days else "%H:%M"
        labels = {i: _local(summary, edges[i]).strftime(style) for i in marks}
    else:
        labels = {i: _duration(edges[i] - edges[0]) for i in marks}
    return _bars(summary.present, labels, _duration(np.diff(edges).max(initial=0)))


def _bars(values: Floats, labels: dict[int, str], width: str) -> dict[str, Any]:
    peak = float(np.nanmax(values, initial=0))
    return {
        "peak": peak,
        "width": width,
        "has_gaps": np.isnan(values).any(),
        "bars": [(None if np.isnan(v) else v, labels.get(i)) for i, v in enumerate(values)],
    }


def _local(summary: Summary, seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, ZoneInfo(summary.site.timezone))


def _period(summary: Summary) -> str:
    if not summary.on_calendar:
        return f"A recording of {_duration(summary.span[1] - summary.span[0])}"
    begin, end = (_local(summary, seconds) for seconds in summary.span)
    until = f"{end:%H:%M}" if begin.date() == end.date() else f"{end.day} {end:%B %Y, %H:%M}"
    return f"{begin.day} {begin:%B %Y, %H:%M} to {until} ({summary.site.timezone})"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "\u2013"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h" + (
            f" {minutes % 60} min" if minutes % 60 and minutes < 6000 else ""
        )
    if minutes:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    return f"{rest} s"
