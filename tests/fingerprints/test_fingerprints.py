import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import radiofix
from radiofix import InputError
from radiofix.api.calibration import CalibrationData
from radiofix.data.hold_out import survey_folds
from radiofix.data.scans import Scans
from radiofix.fingerprints.neighbours import ScanIndex
from radiofix.io.tables.times import ReadOptions
from tests.scenes import heard, points, site_of

POINTS = {f"ap{x}-{y}": (x, y) for x in range(0, 41, 8) for y in range(0, 25, 8)}


def scans_at(xy, seed=0, **options):
    """Return a wide table with no times, in which 100 is not heard."""
    rows = heard(np.arange(len(xy)), xy, POINTS, exponent=3.5, noise=4, seed=seed, **options)
    rows = rows.with_columns(rssi=pl.when(pl.col("rssi") > -88).then("rssi").otherwise(100).round())
    return rows.pivot("anchor", index=["time", "x", "y"], values="rssi").drop("time")


def spread(n, seed):
    return np.random.default_rng(seed).uniform((2, 2), (38, 22), (n, 2))


def walk(seed, north_deg=0.0, scale=1.0):
    """Return a walk's readings, with positions, and the steps that a phone would measure."""
    t = np.arange(0, 60, 0.5)
    path = 20 + 17 * np.sin(t / 15 + seed) + 1j * (12 + 9 * np.sin(t / 11 + 2 * seed))
    xy = np.column_stack((path.real, path.imag))
    rows = heard(t[::4], xy[::4], POINTS, device=f"w{seed}", exponent=3.5, noise=6, seed=seed)
    moved = np.diff(path) * np.exp(1j * np.radians(north_deg)) / scale
    steps = pl.DataFrame({"time": t[1:], "device": f"w{seed}", "dx": moved.real, "dy": moved.imag})
    return rows.filter(pl.col("rssi") > -88), steps


@pytest.fixture(scope="module")
def survey():
    return scans_at(
        np.repeat([(x, y) for x in range(1, 40, 2) for y in range(1, 24, 2)], 3, axis=0)
    )


@pytest.fixture(scope="module")
def model(survey):
    return radiofix.calibrate(survey)


@given(st.integers(0, 1000), st.sampled_from([None, 2.0, 3.0]), st.sampled_from([30, 1500]))
def test_the_index_finds_the_dense_nearest_scans(seed, sharpness, size):
    rng = np.random.default_rng(seed)
    known, asked = (
        np.where(rng.random((n, 9)) < heard, rng.uniform(-95, -40, (n, 9)), np.nan)
        for n, heard in ((size, np.geomspace(0.9, 0.02, 9)), (5, 0.5))
    )
    known[:, 0] = asked[:, 0] = -60  # Every pair shares an anchor.
    dense = [np.nan_to_num(rssi + 105) ** (sharpness or 1) for rssi in (asked, known)]
    if sharpness:
        distance = cdist(
            *(d / np.linalg.norm(d, axis=1, keepdims=True) for d in dense), "braycurtis"
        )
    else:
        distance = cdist(*dense)
    group, unless_in = np.arange(size) % 3, np.arange(5) % 3
    distance[unless_in[:, None] == group] = np.inf
    index = ScanIndex.of(Scans.from_dense(known), sharpness=sharpness, group=group)
    found = index.nearest(Scans.from_dense(asked), 12, unless_in=unless_in)
    # Among many scans some are under 1 dB apart, where squares cancel in single floats.
    near = {"rtol": 1e-3, "atol": 0.005 if size > 30 and not sharpness else 0}
    assert_allclose(found.distance, np.sort(distance)[:, :12], **near)
    assert_allclose(np.take_along_axis(distance, found.scan, 1), found.distance, **near)


def test_lone_scans_get_a_row_each_in_order_and_an_honest_radius(model):
    test = scans_at(spread(300, 1), seed=1).with_columns(stranger=-50.0)
    deaf = test.head(1).with_columns(pl.col(POINTS).clip(100))
    track = radiofix.track(pl.concat([test[:7], deaf, test[7:]]), model=model)
    assert track["x"].is_null().arg_true().to_list() == [7]
    assert track["time"].is_null().all()
    ours = radiofix.score(track.drop_nulls("x"), truth=test)
    assert (
        ours.mean < radiofix.score(radiofix.track(test, model=model, method="knn"), truth=test).mean
    )
    assert 0.85 <= ours.coverage <= 0.97


def test_another_phone_and_missing_access_points_do_little_harm(model):
    def error(scans):
        return radiofix.score(radiofix.track(scans, model=model), truth=scans).mean

    usual = error(scans_at(spread(300, 1), seed=1))
    assert error(scans_at(spread(300, 1), seed=1, power=-48)) < 1.3 * usual
    assert error(scans_at(spread(300, 1), seed=1).drop(list(POINTS)[::8])) < 1.5 * usual


def test_other_columns_are_never_taken_for_anchors(survey, tmp_path):
    extras = {"USERID": 7, "TIMESTAMP": 1_371_713_733 - pl.int_range(pl.len()), "note": pl.lit("-")}
    renamed = survey.with_columns(**extras, FLOOR=-1).rename({"x": "LONGITUDE", "y": "LATITUDE"})
    renamed.with_columns(pl.col("LONGITUDE") - 80).write_csv(tmp_path / "training.csv")
    model = radiofix.calibrate(
        tmp_path / "training.csv", columns={"x": "LONGITUDE", "y": "LATITUDE"}
    )
    assert set(model.anchor_ids) == set(POINTS)
    track = radiofix.track(tmp_path / "training.csv", model=model)
    assert (len(track), set(track["floor"])) == (len(survey), {"-1"})


@pytest.mark.parametrize("method", ["bayes", "knn", "forest", "compound"])
def test_each_method_finds_floors_through_its_model_file(home, method, tmp_path):
    radiofix.calibrate(home.survey, method=method, output=tmp_path / "model")
    scores = radiofix.score(
        radiofix.track(home.readings, model=tmp_path / "model"), truth=home.truth
    )
    assert scores.floor_hit_rate > 0.85
    assert scores.mean < 3


def test_stride_and_north_are_learned_and_steps_halve_the_error():
    rows, steps = map(pl.concat, zip(*(walk(seed, 70, 1.2) for seed in range(30)), strict=True))
    model = radiofix.calibrate(rows, motion=steps)
    assert (model.stride.scale, model.stride.north_deg) == pytest.approx((1.2, 70), rel=0.02)
    rows, steps = map(pl.concat, zip(*(walk(seed, 70, 1.2) for seed in range(40, 44)), strict=True))

    def error(**options):
        return radiofix.score(radiofix.track(rows, model=model, **options), truth=rows).mean

    assert error(motion=steps) < 0.5 * error(method="knn")
    assert error(motion=steps, live=True) < error(live=True)


def test_steps_help_where_anchors_have_positions_and_live_stays_causal():
    rows, steps = walk(3, north_deg=30)
    options = {"site": site_of(POINTS, north=30), "live": True, "every": "400ms"}
    whole = radiofix.track(rows, motion=steps, **options)
    blind = radiofix.track(rows, **options)
    assert radiofix.score(whole, truth=rows).mean < 0.8 * radiofix.score(blind, truth=rows).mean
    early = pl.col("time") <= 40
    cut = radiofix.track(rows.filter(early), motion=steps.filter(early), **options)
    assert cut.equals(whole.filter(early))


@pytest.mark.parametrize("until", [14, 22, 31, 50])
def test_cutting_steps_short_changes_no_earlier_live_row(until):
    rows, steps = walk(3, north_deg=30)
    steps = steps.filter(pl.col("time") > 10, ~pl.col("time").is_between(15, 25))
    rows, steps = (
        pl.concat([own, own.with_columns(device=pl.lit("second"))]) for own in (rows, steps)
    )
    options, early = {"site": site_of(POINTS, north=30), "live": True}, pl.col("time") <= until
    whole = radiofix.track(rows, motion=steps, **options)
    cut = radiofix.track(rows.filter(early), motion=steps.filter(early), **options)
    assert cut.equals(whole.filter(pl.col("time") <= cut["time"].max()))


@pytest.mark.parametrize("live", [False, True])
def test_steps_move_a_silent_device_until_it_is_away(live):
    time = np.arange(0, 400, 0.5)
    east = np.where(time % 20 < 10, 0.3, -0.3)
    steps = pl.DataFrame({"time": time, "device": "tag", "dx": east, "dy": 0.0})
    rows = pl.concat([heard([0, 1], (2, 4)), heard([400], (2, 4), device="other")])
    track = radiofix.track(rows, site=site_of(), motion=steps, away_after="600s", live=live)
    assert (
        np.ptp(track.filter(pl.col("time").is_between(300, 340), device="tag")["x"].to_numpy()) > 3
    )


@pytest.mark.parametrize("method", ["lateration", "knn"])
def test_a_stream_refuses_a_model_of_another_method(home, method):
    model = radiofix.calibrate(home.survey, site=home.site, method=method)
    with pytest.raises(radiofix.InputError, match=f"a {method} model.*track --live"):
        radiofix.Tracker(model=model)


def test_a_fingerprint_model_streams_like_live(model):
    rows, _ = walk(1)
    tracker = radiofix.Tracker(model=model)
    streamed = pl.concat([*map(tracker.push, rows.iter_slices(25)), tracker.flush()])
    assert_allclose(points(streamed), points(radiofix.track(rows, model=model, live=True)))


def test_folds_split_no_walk_and_no_place(survey):
    for readings, kept_whole in (
        (survey, "place"),
        (pl.concat(walk(s)[0] for s in range(6)), "walk"),
    ):
        known = CalibrationData.read(readings, None, None, None, ReadOptions()).survey
        fold, split = survey_folds(known)
        stay = np.repeat(known.readings.device, np.diff(known.readings.starts))
        group = stay if split == "walk" else known.xy @ (1, 1000)
        assert split == kept_whole
        assert len(set(zip(group, fold, strict=True))) == len(set(group))
        assert len(set(fold)) == 4


def test_evaluate_sets_the_methods_side_by_side(command, tmp_path):
    rows, steps = map(pl.concat, zip(*map(walk, range(8)), strict=True))
    rows.write_csv(tmp_path / "walks.csv")
    steps.write_csv(tmp_path / "steps.csv")
    pl.DataFrame([(k, *xy) for k, xy in POINTS.items()], ["id", "x", "y"], orient="row").write_csv(
        tmp_path / "site.csv"
    )
    found = json.loads(
        command(
            "evaluate", "walks.csv", "--site", "site.csv", "--motion", "steps.csv", "--json"
        ).stdout
    )
    assert found["split"] == "walk"
    assert {"knn", "forest", "compound", "centroid", "lateration", "gp"} < set(found["methods"])
    assert next(iter(found["methods"])).startswith("bayes")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "forest"}, "calibrate --method forest"),
        ({"method": "gp"}, "anchors' positions"),
        ({"every": 1}, "without time"),
    ],
)
def test_what_a_fingerprint_model_cannot_do_is_named(survey, model, options, message):
    with pytest.raises(InputError, match=message):
        radiofix.track(survey, model=model, **options)
