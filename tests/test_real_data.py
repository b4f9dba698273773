"""The accuracy targets, on public data."""

import pytest

import radiofix
from benchmarks.datasets import office


@pytest.mark.parametrize(
    ("method", "smooth", "target_m"),
    [("lateration", None, 4.0), ("lateration", "gaussian", 1.76), ("gp", None, 2.6)],
)
def test_the_papers_methods_on_the_office_walks(needs_data, method, smooth, target_m):
    needs_data("tetam")
    truth = office.walk_truth()
    track = radiofix.track(
        office.walk_readings(), site=office.site(), method=method, smooth=smooth, at=truth
    )
    scores = radiofix.score(track, truth=truth)
    assert scores.rows == 1535
    assert scores.mean <= target_m
    assert scores.answered >= 0.95
