"""Pictures on the floor plan: tracks, and the error to expect."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from radiofix.data.positions import LONGEST_GAP_S, Positions
from radiofix.kernels.arrays import Floats
from radiofix.plots.style import COLOURS, FAINT, INK, MUTED, PAPER, new_figure, styled
from radiofix.site.schema import Site

if TYPE_CHECKING:  # Drawing a track need not wait for these to load.
    from radiofix.checks.accuracy import AccuracyMap
    from radiofix.checks.findings import WeakSpot

_PANEL_IN = 4.6
_PANELS_A_ROW = 3
_LABEL_BOX = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": "none", "alpha": 0.9}


@styled
def draw_tracks(
    tracks: Mapping[str, Positions], site: Site, truth: Positions | None, devices: Sequence[str]
) -> Figure:
    """Draw a panel for each titled track and floor."""
    floors = _floors(site, tracks)
    panels = [(title, floor) for title in tracks for floor in floors]
    rows, columns = _grid(len(panels))
    size_in = _PANEL_IN * (1.6 if len(panels) == 1 else 1)
    figure = new_figure(size_in * columns, size_in * _aspect(site) * rows + 0.8)
    colours = dict(zip(devices, cycle(COLOURS)))
    for i, (title, floor) in enumerate(panels):
        first = figure.axes[0] if i else None
        axes = figure.add_subplot(rows, columns, i + 1, sharex=first, sharey=first)
        _draw_floor(axes, site, floor)
        only = floor if len(floors) > 1 else None
        axes.set_title(", ".join(filter(None, [title, only and f"floor {only}"])))
        width = 0 if tracks[title].timeless else 1.3
        for device, colour in colours.items():
            if truth:
                axes.plot(*_course(truth, device, only).T, **_true_style(truth))
            course = _course(tracks[title], device, only).T
            axes.plot(*course, color=colour, lw=width, marker=".", ms=2, alpha=0.9)
    keys = [Line2D([], [], color=colour) for colour in colours.values()]
    names = list(devices)
    if site.anchors:
        keys.append(Line2D([], [], color=MUTED, marker="^", ls=""))
        names.append("anchor")
    if truth:
        keys.append(Line2D([], [], **_true_style(truth)))
        names.append("truth")
    figure.legend(keys, names, loc="outside lower center", ncols=1 + 2 * columns)
    return figure


def _grid(panels: int) -> tuple[int, int]:
    return -(-panels // _PANELS_A_ROW), min(panels, _PANELS_A_ROW)


def _draw_floor(axes: Axes, site: Site, floor_id: str) -> None:
    for floor in site.floors:
        if floor.id == floor_id:
            axes.add_collection(PolyCollection([floor.outline], fc=PAPER, ec=MUTED, lw=1.2))
            axes.add_collection(PolyCollection(floor.obstacles, fc=FAINT, ec=FAINT, lw=0.3))
            axes.add_collection(PolyCollection(floor.stairs, fc="none", ec=FAINT, hatch="|||"))
            axes.add_collection(LineCollection(floor.walls, colors=MUTED, lw=1.2))
    here = [(a.x, a.y) for a in site.anchors if a.floor in (None, floor_id)]
    axes.plot(*np.reshape(here, (-1, 2)).T, "^", color=MUTED, ms=4)
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.margins(0.02)


def _floors(site: Site, tracks: Mapping[str, Positions]) -> Sequence[str]:
    """With no site to name them, the floors are those of the tracks."""
    named = sorted({name for track in tracks.values() if track.floor for name in track.floor.names})
    return site.floor_ids if site.floors or site.anchors or not named else named


def _true_style(truth: Positions) -> dict[str, Any]:
    """Scans without times are in no order, so no line joins them."""
    marks = {"ls": "", "marker": "x", "ms": 3} if truth.timeless else {"ls": (0, (3, 2))}
    return {"color": INK, "lw": 0.8, **marks}


def _aspect(site: Site) -> float:
    points = [corner for floor in site.floors for corner in floor.outline]
    points += [(anchor.x, anchor.y) for anchor in site.anchors]
    width, height = np.ptp(points or [(0, 0)], axis=0) + 1
    return float(np.clip(height / width, 0.4, 1.4))


def _course(table: Positions, device: str, floor: str | None) -> Floats:
    """Return one device's points in time order, broken by NaN off the floor and across gaps."""
    rows = np.flatnonzero(table.device_in((device,)) == 0)
    rows = rows[np.argsort(table.time[rows], kind="stable")]
    xy = table.xy[rows]
    if floor is not None and table.floor:
        xy[table.floor.codes_in([floor])[rows] < 0] = np.nan
    gaps = np.flatnonzero(np.diff(table.time[rows]) > LONGEST_GAP_S) + 1
    return np.insert(xy, gaps, np.nan, axis=0)


@styled
def draw_accuracy(site: Site, maps: Sequence["AccuracyMap"], spots: Sequence["WeakSpot"]) -> Figure:
    """Draw a panel for each floor, all on one scale."""
    rows, columns = _grid(len(maps))
    size_in = 6.4 if len(maps) == 1 else 4.4
    aspect = np.clip(max(np.ptp(own.y) / np.ptp(own.x) for own in maps), 0.3, 1.4)
    figure = new_figure(size_in * columns + 1.2, size_in * float(aspect) * rows + 0.9)
    low, high = np.quantile(np.concatenate([own.error_m[own.free] for own in maps]), [0, 0.995])
    levels = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(low, high + 0.1)
    for i, own in enumerate(maps):
        axes = figure.add_subplot(rows, columns, i + 1)
        _draw_floor(axes, site, own.floor_id)
        # The colours go over the floor's paper, and under all that stands on it.
        for paper in axes.collections[:1]:
            paper.set_zorder(0)
        shades = axes.contourf(
            own.x, own.y, own.error_m, levels, cmap="YlOrRd", extend="max", alpha=0.8, zorder=0.5
        )
        shades.sticky_edges.x.clear()
        shades.sticky_edges.y.clear()
        for floor in site.floors:
            if floor.id == own.floor_id:
                shades.set_clip_path(Polygon(floor.outline, transform=axes.transData))
                axes.add_collection(PolyCollection([floor.outline], fc="none", ec=MUTED, lw=1.2))
        axes.lines[0].set(color=INK, markersize=5)
        name = f"Floor {own.floor_id}" if len(maps) > 1 else site.name or "Site"
        axes.set_title(f"{name}: about {own.mean_m:.1f} m on average")
        for spot in spots:
            if spot.floor == own.floor_id:
                _mark(axes, spot, own)
    figure.colorbar(shades, ax=figure.axes, shrink=0.7, label="mean error to expect (m)")
    keys = [Line2D([], [], color=INK, marker=marker, ls="") for marker in "^x"]
    figure.legend(keys, ["anchor", "weak spot"], loc="outside lower center", ncols=2)
    return figure


def _mark(axes: Axes, spot: "WeakSpot", own: "AccuracyMap") -> None:
    """Label a spot on the side toward the middle, where there is room."""
    right, up = spot.x < own.x.mean(), spot.y < own.y.mean()
    axes.plot(spot.x, spot.y, "x", color=INK, ms=7, mew=1.8, clip_on=False)
    axes.annotate(
        f"{spot.name}: {spot.error_m:.1f} m",
        (spot.x, spot.y),
        xytext=(9 if right else -9, 9 if up else -9),
        textcoords="offset points",
        ha="left" if right else "right",
        va="bottom" if up else "top",
        fontsize=9,
        bbox=_LABEL_BOX,
    )
