import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import RegularGridInterpolator

from radiofix.errors import InputError
from radiofix.simulation.geometry import crossed_weight
from radiofix.simulation.radio import obstruction_db
from radiofix.simulation.scenario import (
    Radio,
    Walk,
    World,
    build_world,
    bursty_times,
    hear,
    simulate_route,
    simulate_site,
)
from radiofix.site.layout import Layout
from radiofix.site.schema import Site

PLAIN = Radio(
    one_metre_dbm=-40,
    exponent=2,
    shadow_spread_db=0,
    still_rice_factor=math.inf,
    moving_rice_factor=math.inf,
    body_db=0,
    grip_db=0,
    gain_spread_db=0,
    sensitivity_dbm=-120,
    sensitivity_spread_db=0,
    packet_loss=0,
)
# Two anchors at the device's own height, each 10 m from the origin: -60 dBm under PLAIN.
PAIR = Site(anchors=[{"id": i, "x": x, "y": 0, "z": 1.2} for i, x in (("w", -10), ("e", 10))])
PACKETS = 20_000


@pytest.fixture(scope="module")
def store():
    return simulate_site("store")


@pytest.fixture(scope="module")
def home():
    return simulate_site("home")


@pytest.fixture(scope="module")
def route():
    return simulate_route(laps=8, seed=1)


@pytest.fixture(params=["store", "home", "route"])
def simulation(request):
    return request.getfixturevalue(request.param)


def steps_of(truth):
    following = pl.col("time", "x", "y", "floor").shift(-1).over("device").name.prefix("next_")
    length = ((pl.col("next_x") - pl.col("x")) ** 2 + (pl.col("next_y") - pl.col("y")) ** 2).sqrt()
    return truth.with_columns(following).drop_nulls().with_columns(length=length)


def heard_between_the_pair(power_db=0.0, **changes):
    world = World.from_site(PAIR, 0, replace(PLAIN, **changes))
    walk = Walk.still(0, 0, duration_s=PACKETS)
    return hear(world, walk, np.arange(PACKETS), power_db, np.random.default_rng(0))


def test_crossings_equal_shapelys():
    rng = np.random.default_rng(0)
    paths, edges = rng.uniform(0, 20, (200, 2, 2)), rng.uniform(0, 20, (37, 2, 2))
    weight = rng.random(37)
    crosses = shapely.crosses(shapely.linestrings(paths)[:, None], shapely.linestrings(edges))
    found = crossed_weight(*paths.swapaxes(0, 1).copy(), edges.reshape(-1, 4).T.copy(), weight)
    assert_allclose(found, crosses @ weight)


def test_a_joint_counts_once_and_an_end_on_the_wall_not_at_all():
    wall = np.array([[1.0, -1, 1, 0], [1, 0, 1, 1]]).T.copy()
    ends = np.array([[2.0, 0], [1, 0.5]])
    assert crossed_weight(np.zeros((2, 2)), ends, wall, np.ones(2)).tolist() == [1, 0]


def test_level_is_path_loss_plus_scipys_interpolation_of_the_map():
    world, rng = build_world("home", 3), np.random.default_rng(0)
    xy, floor = rng.uniform(0, 9, (100, 2)), rng.integers(3, size=100)
    grid = RegularGridInterpolator([range(n) for n in world.place_db.shape[:3]], world.place_db)
    place_db = grid(np.column_stack((floor, (xy - world.origin_xy) / world.cell_m)))
    distance = world.layout.distance_m(xy[:, None], floor[:, None], np.arange(13)).clip(0.3)
    expected = -56 - 20 * np.log10(distance) + world.gain_db + place_db
    assert_allclose(world.level_dbm(xy, floor), expected, atol=1e-3)


def test_shelves_walls_and_slabs_each_take_their_loss():
    outline = [(0, 0), (40, 0), (40, 10), (0, 10)]
    shelf, stairs = [(4, 0), (5, 0), (5, 9), (4, 9)], [(1, 7), (3, 7), (3, 9), (1, 9)]
    site = Site(
        floors=[
            {"id": "0", "outline": outline, "obstacles": [shelf], "walls": [[(8, 0), (8, 9)]]},
            {"id": "1", "outline": outline, "stairs": [stairs]},
        ],
        anchors=[{"id": "a", "x": 2, "y": 8, "floor": "0"}],
    )
    layout, radio = Layout.of(site), Radio(obstacle_db=2, wall_db=5, outer_wall_db=9, slab_db=13)
    xy = np.array([(2.0, 8), (6, 8), (39, 8), (45, 8)])
    assert_allclose(obstruction_db(layout, radio, xy, 0)[:, 0], [0, 2, 7, 16])
    by_the_stairs, _, far, _ = obstruction_db(layout, radio, xy, 1)[:, 0]
    assert by_the_stairs < 6
    assert far == pytest.approx(13 + 7, abs=0.1)


def test_shadowing_has_the_stated_spread_and_reach():
    site = Site(anchors=[{"id": i, "x": 20 * (i % 4), "y": 20 * (i // 4)} for i in range(16)])
    world = World.from_site(site, 0, replace(PLAIN, shadow_spread_db=4, shadow_length_m=3))
    field, lag = world.place_db[0], round(3 / world.cell_m)
    assert field.std() == pytest.approx(4, rel=0.1)
    correlation = np.corrcoef(field[lag:].ravel(), field[:-lag].ravel())[0, 1]
    assert correlation == pytest.approx(math.exp(-1), abs=0.08)


def test_a_plain_radio_gives_the_log_distance_level():
    readings = heard_between_the_pair(power_db=3)
    assert len(readings) == 2 * PACKETS
    assert set(readings["rssi"]) == {-57}
    assert set(readings.filter(anchor="e")["packet"].diff().drop_nulls()) == {1, -4095}


@pytest.mark.parametrize("factor", [0, 3, 30])
def test_fading_follows_scipys_rice_distribution(factor):
    rssi = heard_between_the_pair(still_rice_factor=factor)["rssi"].to_numpy()
    amplitude = stats.rice(math.sqrt(2 * factor), scale=math.sqrt(0.5 / (1 + factor)))
    fades = np.arange(-25, 8)
    expected = amplitude.cdf(10 ** ((fades + 0.5) / 20))
    assert_allclose((rssi[:, None] + 60 <= fades).mean(axis=0), expected, atol=0.01)


def test_only_a_moving_device_fades_as_one():
    world = World.from_site(PAIR, 0, replace(PLAIN, moving_rice_factor=0))
    walk = Walk([0, 500, 1000], [0, 0, 0], [0, 0, 0.1])
    readings = hear(world, walk, np.arange(1000), 0, np.random.default_rng(0))
    assert readings.filter(pl.col("time") < 500)["rssi"].std() == 0
    assert readings.filter(pl.col("time") > 501)["rssi"].std() > 5


@pytest.mark.parametrize("margin_db", [-2, 0, 2, 30])
def test_the_floor_is_soft_and_loss_comes_on_top(margin_db):
    readings = heard_between_the_pair(sensitivity_dbm=-60 - margin_db, packet_loss=0.2)
    expected = 0.8 * stats.logistic.cdf(margin_db)
    assert len(readings) / (2 * PACKETS) == pytest.approx(expected, abs=0.01)


def test_a_body_shades_one_side_at_a_time_and_turns_slowly():
    readings = heard_between_the_pair(body_db=10)
    west, east = (readings.filter(anchor=name)["rssi"].to_numpy() for name in "we")
    assert (np.maximum(west, east) == -60).all()
    assert west.min() == east.min() == -70
    assert np.corrcoef(west[1:], west[:-1])[0, 1] > 0.85


def test_phones_send_in_bursts_with_long_gaps():
    gaps = np.diff(bursty_times(0, 100_000, np.random.default_rng(0), packets_per_s=0.75))
    assert 1 / gaps.mean() == pytest.approx(0.75, rel=0.08)
    assert 0.6 < (gaps < 0.15).mean() < 0.75
    between = gaps[gaps > 0.15]
    assert 1 < np.median(between) < 5
    assert 0.01 < (between > 30).mean() < 0.05


def test_tables_are_sorted_and_truth_covers_every_reading(simulation):
    readings, truth = simulation.readings, simulation.truth
    assert readings.columns == ["time", "device", "anchor", "rssi", "packet"]
    assert simulation.survey.columns == [*readings.columns, "x", "y", "floor"]
    assert readings["rssi"].dtype == pl.Int16
    assert readings["time"].is_sorted() and truth["time"].is_sorted()
    assert readings["packet"].is_between(0, 4095).all()
    assert set(steps_of(truth).select(pl.col("next_time") - pl.col("time")).to_series()) == {0.5}
    spans = truth.group_by("device").agg(first=pl.min("time"), last=pl.max("time"))
    covered = readings.join(spans, on="device").filter(pl.col("time").is_between("first", "last"))
    assert len(covered) == len(readings)
    stamps = readings.group_by("device", "packet").agg(pl.max("time") - pl.min("time"))
    assert 0.002 < stamps["time"].median() < 0.005


def test_nobody_walks_through_or_hugs_a_shelf_or_wall(simulation):
    steps = steps_of(simulation.truth.filter(~pl.col("device").str.starts_with("passer-")))
    for floor in simulation.site.floors:
        solids = [*map(shapely.Polygon, floor.obstacles), *map(shapely.LineString, floor.walls)]
        tree = shapely.STRtree([*solids, shapely.LinearRing(floor.outline)])
        ends = steps.filter(floor=floor.id).select("x", "y", "next_x", "next_y").unique()
        lines = shapely.linestrings(ends.to_numpy().reshape(-1, 2, 2))
        spots = shapely.points(simulation.survey.filter(floor=floor.id).select("x", "y").unique())
        for shapes in (lines, spots):
            assert len(shapes) and not tree.query(shapes, "dwithin", distance=0.15).size


def test_the_store_is_the_papers(store):
    layout = Layout.of(store.site)
    assert layout.bounds.tolist() == [[0, 0, 84, 110]]
    assert len(layout.anchor_ids) == 85
    assert_allclose(layout.anchor_xyz[:, 2], 3, atol=0.21)
    zones = [shapely.Polygon(zone.outline) for zone in store.site.zones]
    assert len(zones) >= 14
    assert sum(zone.area for zone in zones) == pytest.approx(shapely.union_all(zones).area)


def test_the_stores_survey_regresses_as_the_papers_does(store, route):
    figures = []
    for run in (store, route):
        anchors = pl.DataFrame([(a.id, a.x, a.y, a.z) for a in run.site.anchors], orient="row")
        anchors.columns = ["anchor", "ax", "ay", "az"]
        table = run.survey.join(anchors, on="anchor")
        x, y, ax, ay, az, rssi = table.select("x", "y", "ax", "ay", "az", "rssi").to_numpy().T
        fit = stats.linregress(5 * np.log10((x - ax) ** 2 + (y - ay) ** 2 + (az - 1.2) ** 2), rssi)
        figures.append((-fit.slope, fit.rvalue**2, len(rssi)))
    assert_allclose(np.mean(figures, axis=0), (2.48, 0.38, 65_000), rtol=0.15)


def test_shoppers_stop_and_go_and_leave_by_the_checkout(store):
    shoppers = store.truth.filter(pl.col("device").str.starts_with("shopper-"))
    assert shoppers["device"].n_unique() == 40
    length = steps_of(shoppers)["length"]
    assert 0.3 < (length == 0).mean() < 0.85
    assert 2 * length.filter(length > 0).median() == pytest.approx(1.4, abs=0.1)
    came = shoppers.group_by("device").first().filter(pl.col("time") > 0)
    left = shoppers.group_by("device").last().filter(pl.col("time") < 600)
    assert 0 < len(came) < 40 and 0 < len(left) < 40
    assert (came["x"] < 20).all() and (came["y"] < 4).all()
    assert left["x"].is_between(20, 64).all() and (left["y"] < 4).all()


def test_passers_stay_outside_and_are_heard_weakly(store):
    passing = pl.col("device").str.starts_with("passer-")
    passers = store.truth.filter(passing)
    assert passers["device"].n_unique() == 10
    assert passers["y"].is_between(-15, -5).all()
    loudest = store.readings.group_by("device", "packet").agg(pl.max("rssi"))
    outside, inside = (loudest.filter(side)["rssi"].mean() for side in (passing, ~passing))
    assert outside < inside - 10


def test_residents_visit_every_floor_by_the_stairs(home):
    assert np.bincount(Layout.of(home.site).anchor_floor).tolist() == [9, 2, 2]
    assert home.truth.select("device", "floor").n_unique() == 3 * 3
    changes = steps_of(home.truth).filter(pl.col("floor") != pl.col("next_floor"))
    stairs = shapely.Polygon(home.site.floors[0].stairs[0])
    assert shapely.contains_xy(stairs, changes.select("x", "y").to_numpy()).all()


def test_the_route_is_walked_lap_after_lap(route):
    path = shapely.LineString(route.path.to_numpy())
    assert path.is_closed and path.length == pytest.approx(500, abs=10)
    assert route.truth["time"].max() == pytest.approx(8 * path.length / 1.4, abs=0.5)
    assert shapely.distance(path, shapely.points(route.truth.select("x", "y"))).max() < 1e-6


def test_the_seed_alone_decides(home):
    again, other = simulate_site("home"), simulate_site("home", seed=1)
    assert again.site == home.site != other.site
    for table in ("readings", "truth", "survey"):
        assert getattr(again, table).equals(getattr(home, table))
    assert not other.truth.equals(home.truth)


def test_a_long_recording_spreads_its_visits():
    truth = simulate_site("store", devices=12, duration_s=86_400).truth
    assert truth.group_by("device").first()["time"].std() > 15_000


def test_an_instant_gives_empty_readings_with_their_columns(home):
    instant = simulate_site("home", devices=1, duration_s=0.001)
    assert instant.readings.is_empty() and instant.readings.schema == home.readings.schema


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate_site("stor"), "Did you mean 'store'"),
        (lambda: simulate_site("store", devices=0), "0 devices"),
        (lambda: simulate_site("store", duration_s=0), "0 s"),
        (lambda: simulate_site("store", duration_s=math.nan), "nan s"),
        (lambda: simulate_site("store", seed=-1), "seed is -1"),
        (lambda: simulate_site("home", devices=1000, duration_s=86_400), "limit is 50,000,000"),
        (lambda: simulate_route(laps=0), "0 laps"),
        (lambda: simulate_route(laps=10**9), "fewer laps"),
        (lambda: Walk([1, 0], [0, 0], [0, 0]), "never go back"),
        (lambda: Walk([0, 1], [0], [0, 0]), "every waypoint"),
        (lambda: hear(World.from_site(PAIR), Walk(0, 0, 0, "7"), [0], 0, None), "floor '7'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
