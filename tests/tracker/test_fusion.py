"""A site with some anchors' positions, and a survey of other access points."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from tests.api.test_streaming import streamed
from tests.fingerprints.test_fingerprints import POINTS, walk
from tests.scenes import site_of

PLACED = {name: POINTS[name] for name in list(POINTS)[::2]}
IS_PLACED = pl.col("anchor").is_in(list(PLACED))
SITE = site_of(PLACED)


@pytest.fixture(scope="module")
def survey():
    return pl.concat(walk(seed)[0] for seed in range(12))


@pytest.fixture(scope="module")
def walks():
    return pl.concat(walk(seed)[0] for seed in range(20, 32)).sort("time")


def test_both_kinds_together_beat_either(survey, walks, tmp_path):
    def error(model):
        track = radiofix.track(walks.drop("x", "y"), model=model, at=walks)
        return radiofix.score(track, truth=walks).mean

    radiofix.calibrate(survey, site=SITE, output=tmp_path / "both.model")
    by_position = radiofix.calibrate(survey.filter(IS_PLACED), site=SITE)
    by_fingerprint = radiofix.calibrate(survey.filter(~IS_PLACED))
    assert error(tmp_path / "both.model") < 0.95 * min(error(by_position), error(by_fingerprint))


def test_a_device_that_only_one_kind_hears_is_tracked(survey, walks):
    model = radiofix.calibrate(survey, site=SITE)
    for own in (walks.filter(IS_PLACED), walks.filter(~IS_PLACED)):
        track = radiofix.track(own.drop("x", "y"), model=model, at=own)
        assert radiofix.score(track, truth=own).mean < 4


def test_a_stream_joins_them_as_a_file_does(survey, walks):
    model, readings = radiofix.calibrate(survey, site=SITE), walks.drop("x", "y")
    rows = streamed(radiofix.Tracker(model=model), readings.iter_slices(300))
    assert_frame_equal(rows, radiofix.track(readings, model=model, live=True))


def test_every_method_can_be_evaluated_on_such_a_site(survey):
    found = radiofix.evaluate(survey, site=SITE).scores
    assert min(found, key=lambda name: found[name].mean).startswith("bayes")
