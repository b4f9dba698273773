import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import radiofix
from radiofix.data.fixes import Fixes, Moments
from radiofix.site.zones import _depth, no_history, with_zones, zone_map
from tests.scenes import heard, site_of


def box(left, right, bottom=0, top=8):
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


ROOMS = [{"id": "west", "outline": box(0, 5)}, {"id": "east", "outline": box(5, 10)}]
NESTED = [
    {"id": "desk", "outline": box(1, 3, 1, 3)},
    {"id": "all", "outline": [*box(0, 9), (4, 4)]},
]


def zones_along(x, zones=ROOMS, y=2.0, radius=2.0):
    moments = Moments(np.arange(len(x), dtype=float), np.array([0, len(x)]))
    xy = np.column_stack((x, np.full(len(x), y)))
    fixes = Fixes.of(moments, xy, np.zeros(len(x), np.int32), np.full(len(x), radius))
    found = with_zones(fixes, zone_map(site_of(zones=zones), ("0",)), no_history(1)).zone
    return [zones[i]["id"] if i >= 0 else None for i in found]


@given(st.floats(-2, 12), st.floats(-2, 10))
def test_depth_is_shapelys_signed_distance_to_a_zones_own_region(x, y):
    desk, everything = (shapely.Polygon(zone["outline"]) for zone in NESTED)
    region, point = everything - desk, shapely.Point(x, y)
    expected = region.boundary.distance(point) * (1 if region.contains(point) else -1)
    assert _depth(zone_map(site_of(zones=NESTED), ("0",)), 1, x, y) == pytest.approx(
        expected, abs=1e-9
    )


def test_the_innermost_zone_is_named_and_a_clear_move_shows_in_two_seconds():
    assert zones_along([2, 2, 7, 7, 7, 20, 20, 20], NESTED) == [
        *["desk"] * 3,
        *["all"] * 3,
        None,
        None,
    ]


def test_jitter_across_a_boundary_changes_nothing():
    assert set(zones_along(np.tile([4.6, 5.4], 100))) == {"west"}


def test_an_uncertain_position_must_stay_longer_to_count():
    sure, unsure = (zones_along([4] + [6] * 20, radius=radius).index("east") for radius in (2, 6))
    assert sure < unsure < 10


# Live, the move must first outweigh an hour of standing, which takes longer.
@pytest.mark.parametrize(("live", "exponent", "within_s"), [(False, 2, 10), (True, 3.5, 20)])
@pytest.mark.parametrize("seed", range(2))
def test_a_still_device_does_not_flap_for_an_hour_and_a_real_move_shows(
    live, exponent, within_s, seed
):
    t = np.arange(3700.0)
    xy = np.column_stack((np.interp(t, [3600, 3604], [4, 8]), np.full(len(t), 4)))
    rows = heard(t, xy, exponent=exponent, noise=5, seed=seed)
    # Every ten seconds, a body may have come between the device and an anchor.
    fades = 10 * (np.random.default_rng(seed).random((370, 6)) < 0.15).repeat(10, axis=0).ravel()
    track = radiofix.track(
        rows.with_columns(pl.col("rssi") - fades), site=site_of(zones=ROOMS), live=live
    )
    hour = track.filter(pl.col("time") < 3595)["zone"]
    assert (hour != hour.shift()).sum() <= 2
    assert hour.mode().item() == "west"
    assert set(track.filter(pl.col("time") >= 3601 + within_s)["zone"]) == {"east"}
