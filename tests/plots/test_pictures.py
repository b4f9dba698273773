import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import radiofix
from tests.scenes import heard


def test_demo_scores_every_method_and_draws(tmp_path):
    demo = radiofix.demo(output=tmp_path)
    assert demo.scores["lateration + gaussian"].mean < demo.scores["lateration"].mean
    assert min(demo.scores, key=lambda name: demo.scores[name].mean) == "bayes"
    assert "centroid" in str(demo)
    assert "Dwell by zone" in demo.report.read_text()
    assert len(demo.pictures) >= 3
    assert all(picture.read_bytes().startswith(b"\x89PNG") for picture in demo.pictures)


def test_each_floor_shows_only_what_happened_on_it(home, tmp_path):
    name = r"_$\oops$"
    floors = [home.site.floor_ids[i] for i in (0, 0, 2)]
    track = pl.DataFrame(
        {"time": range(3), "device": name, "x": [1, 2, 3], "y": 1, "floor": floors}
    )
    figure = radiofix.plot(track, site=home.site, output=tmp_path / "plan.svg")
    drawn = [axes.lines[-1].get_xdata() for axes in figure.axes]
    assert [x[~np.isnan(x)].tolist() for x in drawn] == [[1, 2], [], [3]]
    assert figure.legends[0].texts[0].get_text() == name


def test_an_error_curve_counts_unanswered_rows_against_the_method():
    truth = pl.DataFrame({"time": [0, 1], "x": 0, "y": 0})
    figure = radiofix.plot_errors({"half": truth.with_columns(x=pl.Series([2, None]))}, truth=truth)
    assert figure.axes[0].lines[0].get_ydata()[-1] == 0.5


def test_the_band_is_the_gps_95_percent_interval():
    rows, gp = heard([0, 500], (3, 3)), radiofix.ExponentialGP(signal_db2=100)
    axes = radiofix.plot_link(rows, device="tag", anchor="a", gp=gp).axes[0]
    assert_allclose(np.ptp(axes.collections[0].get_paths()[0].vertices[:, 1]), 2 * 19.6, atol=0.01)
    with pytest.raises(radiofix.InputError, match="Did you mean 'tag'"):
        radiofix.plot_link(rows, device="tags", anchor="a")
