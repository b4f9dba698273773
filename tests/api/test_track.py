"""The rules of the track table, for every method."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import radiofix
from radiofix import InputError
from tests.scenes import heard, points, site_of

METHODS = ["bayes", "lateration", "gp", "centroid"]
LIVE = [{}, {"method": "lateration"}, {"method": "centroid", "smooth": "ema"}]


@pytest.fixture
def rows():
    return heard(100.25 + np.arange(30), (3, 5), noise=1)


@pytest.mark.parametrize("method", METHODS)
def test_at_gives_one_row_for_each_asked_in_its_order(rows, method, caplog):
    at = pl.DataFrame({"time": [120.0, 5000, 110.5, 120, 110], "device": [*["tag"] * 4, "ghost"]})
    track = radiofix.track(rows, site=site_of(), method=method, at=at)
    assert track.columns == ["time", "device", "x", "y", "floor", "radius", "zone", "silence"]
    assert_frame_equal(track.select("time", "device"), at)
    assert track["x"].is_null().to_list() == [False, True, False, False, True]
    assert track.row(0) == track.row(3)
    assert "2 rows of 5" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_row_order_repeats_and_positions_in_the_input_change_nothing(store, method):
    jumbled = pl.concat([store.readings, store.readings.head(500)]).sample(
        fraction=1, shuffle=True, seed=0
    )
    assert_frame_equal(
        radiofix.track(
            jumbled.with_columns(x=pl.lit("secret"), y=0), site=store.site, method=method
        ),
        radiofix.track(store.readings, site=store.site, method=method),
        check_exact=True,
    )


def test_packet_methods_answer_with_the_nearest_packet_within_ten_seconds():
    rows = heard([0, 30], [(2, 2), (8, 6)])
    at = pl.DataFrame({"time": [-11, -9, 9, 15, 21, 40, 41]})
    track = radiofix.track(rows, site=site_of(), method="lateration", at=at)
    assert track["x"].round(1).to_list() == [None, 2, 2, None, 8, 8, None]


def test_every_gives_whole_multiples_while_the_device_is_present():
    rows = pl.concat([heard([101, 300], (3, 5)), heard([0, 400], (3, 5), device="other")])
    track = radiofix.track(rows, site=site_of(), method="centroid", every="20s", away_after="1m")
    assert track.filter(device="tag")["time"].to_list() == [100, 120, 140, 160, 300, 320, 340, 360]


@pytest.mark.parametrize("options", LIVE)
@pytest.mark.parametrize("every", [None, "500ms"])
@pytest.mark.parametrize("ids", [True, False])
def test_cutting_a_file_short_changes_no_earlier_live_row(store, options, every, ids):
    readings = store.readings if ids else store.readings.drop("packet")
    options = options | {"site": store.site, "live": True, "every": every}
    whole = radiofix.track(readings, **options)
    for count in (len(readings) // 3, len(readings) // 2):
        earlier = pl.col("time") < readings["time"][count - 1]
        cut = radiofix.track(readings.head(count), **options).filter(earlier)
        assert len(cut) > 50
        assert_frame_equal(cut, whole.filter(earlier), check_exact=True)


@pytest.mark.parametrize("options", [{"method": "gp"}, {"method": "centroid", "smooth": "savgol"}])
def test_what_looks_ahead_refuses_to_run_live(rows, options):
    with pytest.raises(InputError, match="looks ahead"):
        radiofix.track(rows, site=site_of(), live=True, **options)


def test_pandas_arrow_and_files_give_the_same_track(rows, tmp_path):
    rows.write_parquet(tmp_path / "r.parquet")
    rows.head(50).write_csv(tmp_path / "1.csv")
    rows.slice(50).write_csv(tmp_path / "2.csv")
    expected = radiofix.track(rows, site=site_of())
    halves = [tmp_path / "2.csv", str(tmp_path / "1.csv")]
    for source in (rows.to_pandas(), rows.to_arrow(), rows.lazy(), tmp_path / "r.parquet", halves):
        assert_frame_equal(radiofix.track(source, site=site_of()), expected)


def test_dates_come_back_in_utc(rows):
    local = rows.with_columns(time=pl.from_epoch(pl.col("time").cast(int) + 1_720_000_000))
    track = radiofix.track(local, site=site_of(timezone="Europe/Paris"), method="centroid")
    assert track["time"][0] == datetime.fromtimestamp(1_720_000_100 - 7200, UTC)


def test_a_smoother_also_runs_on_the_gp(rows):
    at = pl.DataFrame({"time": [110.3]})
    track = radiofix.track(rows, site=site_of(), method="gp", smooth="gaussian", at=at)
    assert_allclose(points(track), [(3, 5)], atol=0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"site": None}, "--site"),
        ({"method": "laterashun"}, "Did you mean 'lateration'"),
        ({"every": "0s"}, "--every is '0s'"),
        ({"every": "1s", "at": pl.DataFrame({"time": [1]})}, "not both"),
        ({"method": "centroid", "exponent": 3}, "--exponent is a setting"),
        ({"method": "lateration", "exponent": -3}, "exponent is -3"),
        ({"method": "lateration", "per_anchor": True}, "needs a model"),
        ({"method": "gp", "gate": -1}, "gate is -1"),
        ({"output": "track.xlsx"}, "must end in .csv or .parquet"),
    ],
)
def test_a_mistaken_option_is_named(rows, options, message):
    with pytest.raises(InputError, match=message):
        radiofix.track(rows, **{"site": site_of()} | options)


def test_too_many_rows_are_refused_before_they_are_made():
    with pytest.raises(InputError, match="limit"):
        radiofix.track(heard([0, 1e6], (3, 5)), site=site_of(), every="1ms", away_after="30d")


def test_times_without_a_device_are_refused_when_there_are_several(store):
    with pytest.raises(InputError, match="needs a device column"):
        radiofix.track(store.readings, site=store.site, at=pl.DataFrame({"time": [1]}))


@pytest.mark.parametrize("offset", [3.0, 3600.0, -1.7e9])
def test_a_wrong_clock_is_corrected_by_packet_ids_and_named_once(store, offset, caplog):
    sound = store.readings.with_columns(pl.col("time") + 1.7e9)
    busiest = sound["anchor"].mode()[0]
    wrong = sound.with_columns(pl.col("time") + offset * (pl.col("anchor") == busiest))
    expected, found = (
        radiofix.track(r, site=store.site, method="centroid") for r in (sound, wrong)
    )
    assert_frame_equal(found, expected, abs_tol=0.01, rel_tol=0)
    assert [busiest in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize("offset", [3600.0, -1.7e9])
def test_without_ids_a_clock_that_is_far_out_is_set_aside(rows, offset, caplog):
    sound = rows.with_columns(pl.col("time") + 1.7e9)
    wrong = sound.with_columns(pl.col("time") + offset * (pl.col("anchor") == "b"))
    expected = radiofix.track(
        sound.filter(pl.col("anchor") != "b"), site=site_of(), method="centroid"
    )
    assert_frame_equal(radiofix.track(wrong, site=site_of(), method="centroid"), expected)
    assert "30 readings of 'b'" in caplog.text
