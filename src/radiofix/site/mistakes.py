"""Anchors that lie where no anchor of the site would: what `check` reports and tracking refuses."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import shapely

from radiofix.errors import InputError, log
from radiofix.kernels.arrays import Floats
from radiofix.site.layout import MAX_HEIGHT_M, Layout, polygon
from radiofix.site.schema import Anchor

_ON_THE_WALL_M, _ELSEWHERE_M = 1.0, 10.0
_FAR_M, _FAR_IN_SPACINGS, _OUT_OF_RANGE_M = 30.0, 6.0, 60.0
_VAST_M, _VAST_IN_SPANS = 300.0, 50.0
_CM_IN_M = 100
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal"}
_AVERAGES = {"average", "avg", "mean", "median", "mittelwert", "moyenne"}


class Stray(NamedTuple):
    kind: Literal["total-row", "anchor-far", "anchor-outside", "outline-size", "height"]
    ids: tuple[str, ...]
    message: str
    is_mistake: bool  # Otherwise it may be true, as of a node at the garden gate.


def require_no_mistake(layout: Layout) -> None:
    """Without an outline, a far anchor stretches the floor, so even a true one is told of."""
    for stray in sorted(strays(layout), key=lambda stray: not stray.is_mistake):
        if stray.is_mistake:
            raise InputError(stray.message)
        if stray.kind == "anchor-far" and not layout.site.floors:
            log.warning(stray.message)


def strays(layout: Layout) -> Iterator[Stray]:
    """Name each anchor once, by the likeliest cause."""
    found = [*_outlines(layout)]
    if layout.anchor_ids:
        found = [*total_rows(layout.site.anchors), *found, *_apart(layout), *_aloft(layout)]
    named: set[str] = set()
    for stray in found:
        if not (stray.ids and named.issuperset(stray.ids)):
            named.update(stray.ids)
            yield stray


def total_rows(anchors: Sequence[Anchor]) -> Iterator[Stray]:
    """A spreadsheet's last rows may sum up the others, in any language."""
    xy = np.array([(anchor.x, anchor.y) for anchor in anchors]).reshape(-1, 2)
    words = [anchor.id.casefold().rstrip(": ") for anchor in anchors]
    plain = [i for i, word in enumerate(words) if word not in _TOTALS | _AVERAGES]
    for i in sorted({*range(len(words))} - {*plain[:-1]}):
        if len(others := xy[[j for j in plain if j != i]]) < 2:
            continue
        is_sum = np.allclose(xy[i], others.sum(axis=0), atol=0.01)
        if words[i] in _TOTALS:
            sums_up = is_sum or (xy[i] > others.max(axis=0)).any()
        elif words[i] in _AVERAGES:
            middles = others.mean(axis=0), np.median(others, axis=0)
            sums_up = any(np.allclose(xy[i], middle, atol=0.05) for middle in middles)
        else:  # A rectangle's last corner is the sum of the others too, but not beyond them.
            sums_up = is_sum and len(others) > 2 and (xy[i] > 1.5 * others.max(axis=0)).all()
        if sums_up:
            message = f"{_at(anchors[i])} sums up the other rows, and is no anchor. Delete it."
            yield Stray("total-row", (anchors[i].id,), message, is_mistake=True)


def _outlines(layout: Layout) -> Iterator[Stray]:
    what, points, floors = "anchor", layout.anchor_xyz[:, :2], layout.anchor_floor
    if not layout.anchor_ids:
        what, points, floors = "surveyed place", layout.surveyed_xy, layout.surveyed_floor
    span_m = np.ptp(points, axis=0).max()
    for i, floor in enumerate(layout.site.floors):
        if not len(here := np.flatnonzero(floors == i)):
            continue
        subject, xy = f"The outline of floor {floor.id!r}", points[here]
        advice = f"Give it the same origin and units as the {what}s."
        across_m = np.ptp(floor.outline, axis=0).max()
        if (gap_m := polygon(floor.outline).distance(shapely.multipoints(xy))) > _ELSEWHERE_M:
            message = f"{subject} is {gap_m:,.0f} m from its nearest {what}. {advice}"
            ids = tuple(layout.anchor_ids[a] for a in here if layout.anchor_ids)
            yield Stray("anchor-outside", ids, message, is_mistake=True)
        elif len(points) > 2 and across_m > max(_VAST_M, _VAST_IN_SPANS * span_m):
            found = f"is {across_m:,.0f} m across, but all {what}s lie within {span_m:,.0f} m"
            yield Stray("outline-size", (), f"{subject} {found}. {advice}", is_mistake=True)


def _apart(layout: Layout) -> Iterator[Stray]:
    """A second building has anchors near one another. A slip leaves one all by itself."""
    xy, outlines = layout.anchor_xyz[:, :2], [polygon(f.outline) for f in layout.site.floors]
    points = np.asarray(shapely.points(xy))
    outside_m, gap_m = np.zeros(len(xy)), np.zeros(len(xy))
    if outlines:
        outside_m = shapely.distance(np.array(outlines)[layout.anchor_floor], points)
    (own, _), gaps = shapely.STRtree(points).query_nearest(
        points, exclusive=True, all_matches=False, return_distance=True
    )
    gap_m[own] = gaps
    alone = gap_m > max(_FAR_M, _FAR_IN_SPACINGS * layout.spacing_m)
    for a in np.flatnonzero(alone | (outside_m > _ON_THE_WALL_M)):
        anchor, outside = layout.site.anchors[a], outside_m[a] > _ON_THE_WALL_M
        is_mistake = bool(
            alone[a]
            and (outside or not outlines)
            and (gap_m[a] > _OUT_OF_RANGE_M or _fits_as_centimetres(xy[a], xy[~alone]))
        )
        found = f"{gap_m[a]:,.0f} m from any other"
        found = f"{outside_m[a]:,.1f} m outside the outline" if outside else found
        advice = "Check its x and y."
        if is_mistake:
            advice = (
                "Give its x and y in the same units as the others', or, if it is really there, "
                "give its floor an outline that holds it."
            )
        kind: Literal["anchor-outside", "anchor-far"]
        kind = "anchor-outside" if outside else "anchor-far"
        yield Stray(kind, (anchor.id,), f"{_at(anchor)} is {found}. {advice}", is_mistake)


def _fits_as_centimetres(xy: Floats, others: Floats) -> bool:
    """Whether it is far out on both axes, and would be in the others' corner as centimetres."""
    low, high = others.min(axis=0) - _ON_THE_WALL_M, others.max(axis=0) + _ON_THE_WALL_M
    far_out = (xy == 0) | (np.abs(xy) > 2 * np.maximum(-low, high))
    return bool((far_out & (low <= xy / _CM_IN_M) & (xy / _CM_IN_M <= high)).all())


def _aloft(layout: Layout) -> Iterator[Stray]:
    for anchor in layout.site.anchors:
        if anchor.z is not None and abs(anchor.z) > MAX_HEIGHT_M:
            advice = "Give its height above its floor, in the same units as the others'."
            message = f"Anchor {anchor.id!r} has z = {anchor.z:g} m. {advice}"
            yield Stray("height", (anchor.id,), message, is_mistake=True)


def _at(anchor: Anchor) -> str:
    floor = f" on floor {anchor.floor!r}" if anchor.floor else ""
    return f"Anchor {anchor.id!r} at ({anchor.x:z.1f}, {anchor.y:z.1f}){floor}"
