"""The error to expect, on the floor plan."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from radiofix.checks.accuracy import AccuracyMap
from radiofix.checks.findings import WeakSpot
from radiofix.plots.plan import draw_floor
from radiofix.plots.style import INK, MUTED, new_figure, styled
from radiofix.site.schema import Site

_PANELS_A_ROW = 3
_LABEL_BOX = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": "none", "alpha": 0.9}


@styled
def draw_accuracy(site: Site, maps: Sequence[AccuracyMap], spots: Sequence[WeakSpot]) -> Figure:
    """Draw a panel for each floor, all on one scale."""
    columns = min(len(maps), _PANELS_A_ROW)
    rows = -(-len(maps) // columns)
    size_in = 6.4 if len(maps) == 1 else 4.4
    aspect = np.clip(max(np.ptp(own.y) / np.ptp(own.x) for own in maps), 0.3, 1.4)
    figure = new_figure(size_in * columns + 1.2, size_in * float(aspect) * rows + 0.9)
    low, high = np.quantile(np.concatenate([own.error_m[own.free] for own in maps]), [0, 0.995])
    levels = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(low, high + 0.1)
    for i, own in enumerate(maps):
        axes = figure.add_subplot(rows, columns, i + 1)
        draw_floor(axes, site, own.floor_id)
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


def _mark(axes: Axes, spot: WeakSpot, own: AccuracyMap) -> None:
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
