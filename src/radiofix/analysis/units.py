"""Positions that are not in metres, as their spread, the site or a track shows."""

import numpy as np
import shapely

from radiofix.errors import InputError, log
from radiofix.kernels.arrays import Floats
from radiofix.site.schema import METRES_PER_UNIT, Site

_SAMPLE_ROWS = 20_000
_WIDEST_DEGREES = 0.05  # about 5 km, where a survey or a walk of 5 cm would be none
_MARGIN_M = 10.0  # by which a position may well be outside the site, or off
_SPARSEST_M = 25.0  # between surveyed places
_UNITS = ("ft", "cm", "mm")


def require_metres(xy: Floats, name: str, within: Site | Floats | None) -> None:
    """Refuse positions that are in degrees, or that fit a site or a track only in another unit."""
    xy = _sample(xy)
    _refuse_degrees(xy, name)
    other = "site" if isinstance(within, Site) else "track"
    if isinstance(within, Site):
        outlines = (corner for floor in within.floors for corner in floor.outline)
        within = np.array([*((a.x, a.y) for a in within.anchors), *outlines]).reshape(-1, 2)
    if within is None or not len(corners := _sample(within)) or not len(xy):
        return
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)

    def share_within(factor: float, margin_m: float) -> float:
        scaled = xy * factor
        return float(((scaled >= low - margin_m) & (scaled <= high + margin_m)).all(axis=1).mean())

    if share_within(1, _MARGIN_M) < 0.5:
        fitting = (u for u in _UNITS if share_within(METRES_PER_UNIT[u], _MARGIN_M / 2) > 0.9)
        _name_unit(next(fitting, None), name, f"lies far outside the {other}, but fits it")


def require_one_unit(track: Floats, truth: Floats, track_name: str, truth_name: str) -> None:
    """Refuse a track and its truth, row for row, if they agree only in different units."""
    track, truth = np.hsplit(_sample(np.hstack((track, truth))), 2)
    if not len(track):
        return
    error_m = _median_length(track - truth)
    # The truth of a still device may jitter by millimetres, but then its track stays near it.
    if error_m > _MARGIN_M or error_m < _WIDEST_DEGREES:
        _refuse_degrees(truth, truth_name)
    if error_m <= _MARGIN_M:
        return
    for xy, other, name in ((truth, track, truth_name), (track, truth, track_name)):
        for unit in _UNITS:
            scaled = xy * METRES_PER_UNIT[unit]
            if _median_length(scaled - other) < 0.7 * _median_length(scaled):
                against = "track" if xy is truth else "truth"
                _name_unit(unit, name, f"is {error_m:,.0f} m from the {against}, but fits it")
                return


def warn_if_sparse(xy: Floats, name: str) -> None:
    """Without a site, only the spacing of a survey's places hints at centimetres."""
    if len(places := np.unique(_sample(xy), axis=0)) < 3:
        return
    points = np.asarray(shapely.points(places))
    _, gaps = shapely.STRtree(points).query_nearest(points, return_distance=True, exclusive=True)
    spacing = np.median(gaps)
    if spacing >= _SPARSEST_M:
        log.warning(f"{name} has places {spacing:,.0f} m apart. If that is cm, {_remedy('cm')}")


def _name_unit(unit: str | None, name: str, finding: str) -> None:
    if unit == "ft":  # A poor track, or a survey beyond the anchors, can be this far off too.
        log.warning(f"{name} {finding} in feet. If it is in feet, {_remedy(unit)}")
    elif unit:
        raise InputError(f"{name} {finding} in {unit}. Give metres, or {_remedy(unit)}")


def _remedy(unit: str) -> str:
    return f"name the unit in the header: x ({unit}), y ({unit})."


def _refuse_degrees(xy: Floats, name: str) -> None:
    if not len(xy := xy[xy.any(axis=1)]):  # A receiver with no fix writes 0, 0.
        return
    span, (less, more) = np.ptp(xy, axis=0).max(), np.sort(np.abs(xy).max(axis=0))
    if 1e-7 < span < _WIDEST_DEGREES and less <= 90 and more <= 180:
        raise InputError(
            f"{name} is in degrees, it seems: x and y are all within {span:.2g} of "
            f"({xy[0, 0]:.4f}, {xy[0, 1]:.4f}). Give metres, on the site's plan or in UTM."
        )


def _sample(rows: Floats) -> Floats:
    rows = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    return rows[~np.isnan(rows).any(axis=1)]


def _median_length(vectors: Floats) -> float:
    return float(np.median(np.hypot(*vectors.T)))
