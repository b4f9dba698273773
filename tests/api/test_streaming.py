import tracemalloc
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from tests.scenes import CORNERS, heard, site_of


def streamed(tracker, chunks):
    return pl.concat([*map(tracker.push, chunks), tracker.flush()]).sort("device", "time")


@pytest.mark.parametrize(("every", "away_after"), [("1s", 120), ("300ms", 20), ("7s", 5)])
def test_a_jumbled_stream_gives_the_rows_of_live(store, every, away_after):
    options = {"site": store.site, "every": every, "away_after": away_after}
    rng = np.random.default_rng(0)
    arrival = store.readings["time"] + rng.uniform(0, 1.9, len(store.readings))
    jumbled = store.readings.sort(arrival)
    cuts = np.sort([0, *rng.integers(len(jumbled), size=150), len(jumbled)])
    tracker = radiofix.Tracker(**options)
    rows = streamed(tracker, (jumbled[low:high] for low, high in pairwise(cuts)))
    assert_frame_equal(rows, radiofix.track(store.readings, live=True, **options), check_exact=True)
    assert tracker.late == 0
    assert rows["zone"].n_unique() > 5


def test_live_answers_at_a_devices_very_first_reading():
    rows = heard([100.25], (3, 5))
    at = pl.DataFrame({"time": [100.2, 100.25]})
    track = radiofix.track(rows, site=site_of(), live=True, at=at)
    assert track["x"].is_null().to_list() == [True, False]


def test_rows_come_as_the_clock_moves_and_stop_when_the_device_is_away():
    tracker = radiofix.Tracker(site=site_of(), away_after=30)
    assert tracker.push([]).is_empty()
    assert tracker.push(heard(range(10), (3, 5)).to_dicts())["time"].to_list() == list(range(7))
    assert tracker.advance(500)["time"].to_list() == list(range(7, 40))
    assert tracker.flush().is_empty()


@pytest.mark.parametrize(("offset", "counter"), [(3600, "early"), (-1.7e9, "late")])
def test_one_bad_clock_moves_nothing_else(offset, counter, caplog):
    rows = heard(1.7e9 + np.arange(100), (3, 5), noise=3)
    bad = pl.col("anchor") == "b"
    skewed = rows.with_columns(pl.col("time") + offset * bad * (pl.col("time") > 1.7e9 + 9))
    tracker = radiofix.Tracker(site=site_of())
    pushed = pl.concat(map(tracker.push, skewed.iter_slices(6)))
    sound = radiofix.track(
        skewed.filter((pl.col("time") - 1.7e9).is_between(0, 99)), site=site_of(), live=True
    )
    assert_frame_equal(pushed, sound.head(97))
    assert getattr(tracker, counter) >= 89
    assert caplog.text.count("Check its clock") == 1


def test_addresses_that_are_heard_once_cost_little_and_are_forgotten():
    def churn(first):
        time = first + np.arange(3000) / 100
        names = [f"{first}-{i}" for i in range(3000)]
        return pl.DataFrame(
            {"time": time, "device": names, "anchor": list(CORNERS) * 500, "rssi": -70}
        )

    tracker = radiofix.Tracker(site=site_of(), every="10s", away_after=20)
    tracker.push(churn(0))
    tracemalloc.start()
    held = []
    for first in range(30, 180, 30):
        tracker.push(churn(first))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < 1.3 * held[1]
    assert held[-1] < 6000 * 2500
