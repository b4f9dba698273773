"""A lag lets a row use readings up to that much later, and nothing beyond."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from tests.api.test_streaming import streamed
from tests.fingerprints.test_fingerprints import POINTS, walk
from tests.scenes import points, site_of


@pytest.fixture(scope="module")
def walks():
    """Two walks, and their steps."""
    readings, steps = map(pl.concat, zip(walk(1), walk(2), strict=True))
    return readings.drop("x", "y").sort("time"), steps.sort("time")


@pytest.mark.parametrize("every", ["1s", "300ms"])
@pytest.mark.parametrize("lag", [1, 5])
def test_cutting_a_file_short_changes_only_the_rows_within_the_lag(store, lag, every):
    options = {"site": store.site, "lag": lag, "every": every}
    whole = radiofix.track(store.readings, **options)
    differs = []
    for cut in store.readings["time"].min() + np.array([61.0, 150.4, 239.9]):
        short = radiofix.track(store.readings.filter(pl.col("time") <= cut), **options)
        before, within = pl.col("time") <= cut - lag, pl.col("time") <= cut
        assert_frame_equal(short.filter(before), whole.filter(before), check_exact=True)
        differs.append(not short.filter(within).equals(whole.filter(within)))
    assert any(differs)


def test_error_falls_as_the_lag_grows(store):
    def error(**options):
        track = radiofix.track(store.readings, site=store.site, **options)
        return radiofix.score(track, truth=store.truth).mean

    assert error(live=True) == error(lag="0s") > error(lag="2s") > error(lag="10s") > error()


@pytest.mark.parametrize(("lag", "every", "away_after"), [(5, 1, 120), (1, 0.3, 20), (20, 7, 5)])
def test_a_stream_gives_the_rows_of_a_file(store, lag, every, away_after):
    options = {"site": store.site, "lag": lag, "every": every, "away_after": away_after}
    readings = store.readings.sort("time")
    cuts = np.sort([0, *np.random.default_rng(0).integers(len(readings), size=150), len(readings)])
    rows = streamed(radiofix.Tracker(**options), (readings[a:b] for a, b in pairwise(cuts)))
    assert_frame_equal(rows, radiofix.track(readings, **options), check_exact=True)


@pytest.mark.parametrize("every", [1, 0.4, 5])
@pytest.mark.parametrize("lag", [0, 4])
def test_a_stream_takes_steps_as_a_file_does(walks, lag, every):
    (readings, steps), options = walks, {"site": site_of(POINTS), "lag": lag, "every": every}
    tracker, rows = radiofix.Tracker(**options), []
    for second in range(0, 60, 3):
        own = pl.col("time").is_between(second, second + 3, closed="left")
        rows.append(tracker.push(readings.filter(own), motion=steps.filter(own)))
    rows = pl.concat([*rows, tracker.flush()]).sort("device", "time")
    assert_frame_equal(rows, radiofix.track(readings, motion=steps, **options), abs_tol=1e-3)
    assert np.abs(points(rows) - points(radiofix.track(readings, **options))).max() > 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"lag": "2h"}, "limit is 1h"), ({"lag": "soon"}, "--lag"), ({"lag": -1}, "--lag"),
     ({"lag": 5, "method": "centroid"}, "--lag")],
)  # fmt: skip
def test_a_lag_that_cannot_be_had_is_refused(walks, options, cause):
    with pytest.raises(radiofix.InputError, match=cause):
        radiofix.track(walks[0], site=site_of(POINTS), **options)
