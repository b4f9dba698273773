"""The default tracker on inputs that break other tools."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely
from numpy.testing import assert_allclose

import radiofix
from radiofix.site.layout import Layout, polygon
from radiofix.tracker.hmm import Hmm
from tests.scenes import CORNERS, heard, points, site_of

HALL = {f"{x},{y}": (x, y) for x in (0, 7, 14, 21) for y in (0, 7, 14)}
OUTLINE = [(0, 0), (21, 0), (21, 14), (0, 14)]
PASSER = pl.col("device").str.starts_with("passer")


def hall(**floor):
    return site_of(HALL, floors=[{"id": "0", "outline": OUTLINE, **floor}])


def stroll(seconds=240, seed=0, **options):
    t = np.arange(0, seconds, 0.5)
    xy = np.column_stack((10.5 + 9 * np.sin(t / 14 + seed), 7 + 5.5 * np.sin(t / 9 + 2 * seed)))
    return heard(t, xy, HALL, **{"noise": 4, "seed": seed} | options)


def truth_of(rows):
    return rows.select("time", "device", "x", "y").unique(maintain_order=True)


def scores(rows, truth=None, **options):
    truth = truth_of(rows) if truth is None else truth
    return radiofix.score(radiofix.track(rows, at=truth, **options), truth=truth)


def test_the_store_beats_the_baselines_and_keeps_passers_by_out(store):
    truth = store.at_packets()
    shoppers = truth.filter(~PASSER)
    track = radiofix.track(store.readings, site=store.site, at=truth)
    ours = radiofix.score(track, truth=shoppers)
    smoothed = [
        scores(store.readings, shoppers, site=store.site, method=method, smooth="gaussian").mean
        for method in ("lateration", "centroid")
    ]
    assert ours.mean <= 0.6 * min(smoothed)
    assert ours.answered >= 0.99
    assert 0.8 <= ours.coverage <= 0.97
    assert track.filter(PASSER)["x"].is_not_null().mean() <= 0.05
    shelves = shapely.union_all([polygon(ring) for ring in store.site.floors[0].obstacles])
    assert not shapely.contains_xy(shelves, *points(track).T).any()


@pytest.mark.parametrize("live", [False, True])
def test_three_floors_are_solved_together_without_flipping(home, live):
    track = radiofix.track(home.readings, site=home.site, live=live)
    flips = (pl.col("floor") != pl.col("floor").shift()).over("device").sum()
    assert radiofix.score(track, truth=home.truth).floor_hit_rate >= 0.95
    assert set(track["floor"]) == {"0", "1", "2"}
    assert track.select(flips).item() <= 1.5 * home.truth.select(flips).item()


def test_each_addition_helps(home):
    model = radiofix.calibrate(home.survey, site=home.site)
    bare = scores(home.readings, home.truth, site=home.site)
    surveyed = scores(home.readings, home.truth, model=model)
    assert surveyed.mean < 0.9 * bare.mean
    assert model.held_out.places > 50
    assert 0.7 < model.held_out.mean_m / surveyed.mean < 2.5


@pytest.mark.parametrize("offset", [-10, 10])
def test_a_weak_or_strong_device_gives_nearly_the_same_track(offset):
    model = radiofix.calibrate(stroll(600, seed=5), site=hall())
    usual, other = (
        points(radiofix.track(stroll(power=-40 + db), model=model)) for db in (0, offset)
    )
    assert np.hypot(*(usual - other).T).mean() < 0.15


def test_uneven_anchors_are_learned_from_traffic():
    gains = dict(zip(HALL, np.random.default_rng(0).uniform(-6, 6, 12), strict=True))
    even = pl.concat(stroll(seed=seed, device=f"d{seed}") for seed in range(4))
    uneven = even.with_columns(pl.col("rssi") + pl.col("anchor").replace_strict(gains))
    learned = radiofix.calibrate(uneven.drop("x", "y"), site=hall()).signal.level_dbm
    assert np.std(learned - list(gains.values())) < 1
    assert scores(uneven, site=hall()).mean < scores(even, site=hall()).mean + 0.3


def test_learning_does_not_run_away_where_each_packet_reaches_one_anchor():
    home = radiofix.simulate("home", duration="2h", seed=5)
    lone = home.readings.sample(5000, seed=0, shuffle=True)
    tracker = radiofix.Tracker(site=home.site, time_unit="s")
    tracker.push(lone.with_columns(time=pl.int_range(5000) * 20.0))
    assert tracker.learned().signal.shadow_db2 < 1.5 * lone["rssi"].var()


def test_a_lopsided_survey_does_not_pull():
    places = [(x, y) for x in range(1, 21, 3) for y in range(1, 14, 3)]

    def track(first_s):
        survey = pl.concat(
            heard(np.arange(20 if i else first_s), xy, HALL, device=f"p{i}", noise=4, seed=i)
            for i, xy in enumerate(places)
        )
        return points(radiofix.track(stroll(), model=radiofix.calibrate(survey, site=hall())))

    assert np.hypot(*(track(400) - track(20)).T).mean() < 0.1


def test_a_survey_at_one_spot_says_so_and_does_no_harm(caplog):
    survey = heard(np.arange(100), (3, 3), HALL, noise=4)
    shadowed = survey.with_columns(
        pl.col("rssi") + 4 * pl.col("anchor").rank("dense").cast(float).sin()
    )
    model = radiofix.calibrate(shadowed, site=hall())
    assert "covers 1 place" in caplog.text
    assert scores(stroll(), model=model).mean < 1.1 * scores(stroll(), site=hall()).mean


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("fault", ["is silent", "repeats -45 dBm"])
def test_a_dead_anchor_is_named_and_left_out(fault, live, caplog):
    rows = stroll(480).filter(pl.col("rssi") > -63)
    dead = (pl.col("anchor") == "7,7") & (pl.col("time") > 150)
    stuck = stroll(480).filter(dead).with_columns(rssi=pl.lit(-45.0))
    broken = pl.concat([rows.filter(~dead), stuck.clear() if "silent" in fault else stuck])
    late = truth_of(rows).filter(pl.col("time") > 210)
    sound = scores(rows, late, site=hall(), live=live).mean
    assert "left out" not in caplog.text
    assert scores(broken, late, site=hall(), live=live).mean < 1.25 * sound
    assert caplog.text.count("left out") == 1
    assert f"Anchor '7,7' {fault}" in caplog.text


def test_no_anchor_behind_shelves_is_called_silent(caplog):
    store = radiofix.simulate("store", devices=30, duration="20m", seed=2)
    radiofix.track(store.readings, site=store.site, every="60s")
    assert "silent" not in caplog.text


def test_a_moved_anchor_degrades_the_track_gently():
    moved = site_of(HALL | {"7,7": (7, 12)}, floors=[{"id": "0", "outline": OUTLINE}])
    assert scores(stroll(), site=moved).mean < scores(stroll(), site=hall()).mean + 0.7


def test_a_sparse_tag_holds_its_place_and_its_radius_grows():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.integers(2, 97, 60))
    rows = heard(times, (6, 5), HALL, noise=3)
    rows = rows.filter(pl.col("rssi").rank(descending=True).over("time") <= 1 + pl.col("time") % 2)
    track = radiofix.track(rows, site=hall(), live=True)
    assert track["time"].to_list() == list(range(times[0], times[-1] + 1))
    assert np.hypot(*(points(track) - (6, 5)).T).mean() < 4
    assert radiofix.score(track, truth=truth_of(rows)).coverage >= 0.9
    longest = np.diff(times).argmax()
    silence = track.filter(pl.col("time").is_between(times[longest], times[longest + 1] - 1))
    assert silence["radius"][-1] > silence["radius"][0] + 3
    assert np.ptp(points(silence), axis=0).max() < 1


@pytest.mark.parametrize(
    ("anchors", "xy"),
    [
        (CORNERS, (5, 4)),
        ({"a": (0, 0), "b": (5, 0), "c": (10, 0), "d": (15, 0)}, (7, 3)),
        ({"a": (0, 0), "b": (0, 0), "c": (0, 0)}, (3, 2)),
        ({"a": (0, 0), "b": (6, 0)}, (2, 3)),
        ({"a": (0, 0)}, (3, -3)),
    ],
    ids=["under an anchor", "in a line", "at one spot", "two", "one"],
)
def test_the_radius_covers_poor_geometry(anchors, xy):
    found = scores(heard(np.arange(120), xy, anchors, noise=3), site=site_of(anchors))
    assert found.answered == 1
    assert found.coverage >= 0.9


def test_a_device_beside_the_building_is_outside_and_not_pinned_to_the_edge():
    t = np.arange(0, 40, 0.5)
    street = np.column_stack((t * 0.6 - 2, np.full(len(t), -7.0)))
    passing = heard(t, street, HALL, device="passer", power=-48, noise=3).filter(
        pl.col("rssi") > -70
    )
    rows = pl.concat([stroll().filter(pl.col("rssi") > -70), passing])
    track = radiofix.track(rows, site=hall())
    assert track.filter(device="passer").is_empty()
    assert len(track.filter(device="tag")) == 241


def test_nobody_walks_through_a_wall_but_a_wrong_wall_does_not_lose_them():
    walled = hall(walls=[[(10.5, 0), (10.5, 14)]])
    beside = heard(np.arange(0, 200, 0.5), (9.6, 7), HALL, noise=5)
    sides = radiofix.track(beside, site=walled)["x"] > 10.5
    assert sides.n_unique() == 1
    for live in (False, True):
        assert scores(stroll(), site=walled, live=live).median < 2


def test_map_coordinates_track_like_local_ones():
    far = {name: (x + 500_000, y + 5_800_000) for name, (x, y) in HALL.items()}
    local, mapped = (points(radiofix.track(stroll(60), site=site_of(a))) for a in (HALL, far))
    assert_allclose(mapped - (500_000, 5_800_000), local, atol=0.05)


def test_a_half_kilometre_site_has_a_bounded_grid_and_tracks():
    anchors = {f"{x},{y}": (x, y) for x in range(10, 500, 20) for y in range(10, 500, 20)}
    site = site_of(anchors)
    assert len(Hmm.of(Layout.of(site)).space.x) <= 120_000
    t = np.arange(120.0)
    rows = heard(t, np.column_stack((200 + t, 300 - t / 2)), anchors, exponent=3, noise=4)
    assert scores(rows.filter(pl.col("rssi") > -90), site=site).mean < 4


def test_a_model_reads_back_and_forgets_a_moved_anchor(home, tmp_path):
    model = radiofix.calibrate(home.survey, site=home.site, output=tmp_path / "m")
    track = radiofix.track(home.readings, model=model)
    assert radiofix.track(home.readings, model=tmp_path / "m").equals(track)
    first, *others = home.site.anchors
    anchors = (*others, first.model_copy(update={"x": first.x + 2}))
    moved = model.for_site(home.site.model_copy(update={"anchors": anchors}))
    assert not moved.radio_map.mean_db[-1].any()
    assert_allclose(moved.radio_map.mean_db[:-1], model.radio_map.mean_db[1:])
    assert_allclose(moved.signal.level_dbm[:-1], model.signal.level_dbm[1:])
    with pytest.raises(ValueError, match="other anchors"):
        replace(model, site=site_of())
