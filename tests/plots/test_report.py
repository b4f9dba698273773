import base64
import io
import re
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

import radiofix
from tests.analysis.test_visits import track_of
from tests.scenes import heard, site_of
from tests.site.test_zones import box

HOSTILE = "<script>alert(1)</script>"
NOON = 1_711_886_400
ZONES = [{"id": HOSTILE, "outline": box(0, 5)}, {"id": "=1+1", "outline": box(5, 10)}]
SITE = site_of(name='"><img src=x>', timezone="Asia/Kolkata", zones=ZONES)


@pytest.fixture
def track():
    return pl.concat(
        [
            track_of((0, 899, 2), (900, 1800, 8), device="02:00:00:00:00:01"),
            track_of((0, 1800, 2), device="00:11:22:33:44:55"),
            track_of((0, 9000, 8), device="<b>printer"),
            track_of((0, 9, 2), device="06:00:00:00:00:02"),
        ]
    ).with_columns(pl.col("time") + NOON)


def test_equipment_and_passers_by_are_kept_apart_and_hours_are_local(track, tmp_path):
    summary = radiofix.report(track, site=SITE, output=tmp_path / "r.html")
    assert (summary.visitors, summary.fixed, summary.passing) == (2, 1, 1)
    assert summary.heat[0].seconds.sum() == summary.dwell["seconds"].sum() == 3600
    assert (summary.by_hour > 0).nonzero()[0].tolist() == [17]
    page = (tmp_path / "r.html").read_text()
    assert "67% of the devices have randomised addresses" in page
    assert "devices, not people" in page
    assert not any(device in page for device in ("02:00", "00:11", "printer"))


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_asks_for_nothing_and_keeps_names_as_text(browser, track, tmp_path, width):
    radiofix.report(track, site=SITE, output=tmp_path / "r.html", devices=["<b>printer"])
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("script, img, b b").count() == 0
    assert page.locator("h1").inner_text() == SITE.name
    assert page.locator("#dwell td").first.inner_text().strip() == HOSTILE
    assert "<b>printer" in page.locator("#heat").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#heat svg").bounding_box()["width"] > 280
    assert page.pdf().count(b"/Type /Page\n") <= 2


def test_each_floor_gets_a_heat_map_and_all_share_one_scale(home, tmp_path):
    low, high = home.site.floor_ids[:2]
    brief = track_of((0, 39, 2)).with_columns(floor=pl.lit(low))
    long = track_of((0, 3600, 2), device="b").with_columns(floor=pl.lit(high))
    radiofix.report(pl.concat([brief, long]), site=home.site, output=tmp_path / "r.html")
    pictures = re.findall(r'base64,([^"]+)', (tmp_path / "r.html").read_text())
    opacity = [imread(io.BytesIO(base64.b64decode(png)))[..., 3].max() for png in pictures]
    assert opacity == pytest.approx([0.15, 1, 0], abs=0.1)


@pytest.mark.parametrize("pseudonymize", [False, True])
def test_the_sites_own_devices_are_no_visitors(tmp_path, monkeypatch, pseudonymize):
    monkeypatch.setenv("RADIOFIX_KEY", "k" * 16)
    site = site_of(zones=ZONES, devices=[{"id": "AA-BB-CC-00-00-01", "name": "Staff"}])
    staff = heard(range(600), (8, 4), device="aa:bb:cc:00:00:01")
    rows = pl.concat([staff, heard(range(60), (2, 4))])
    track = radiofix.track(rows, site=site, method="lateration", pseudonymize=pseudonymize)
    summary = radiofix.report(track, site=site, output=tmp_path / "r.html")
    assert (summary.visitors, summary.dwell["seconds"].to_list()) == (1, [59, 0])


def test_days_without_data_are_gaps(tmp_path):
    monday = pl.concat(track_of((0, 3600, 2), device=str(i)) for i in range(7))
    thursday = monday.with_columns(pl.col("time") + 3 * 86_400, pl.col("device") + "'")
    track = pl.concat([monday, thursday]).with_columns(pl.col("time") + NOON)
    summary = radiofix.report(track, site=site_of(), output=tmp_path / "r.html")
    for means in (summary.by_hour, summary.present):
        assert set(means[~np.isnan(means)].round(3)) == {7}
    assert "no data" in (tmp_path / "r.html").read_text()
    hours = radiofix.occupancy(track, site=site_of(), every="1h")["devices"]
    assert hours.to_list() == [7, *[None] * 71, 7]


def test_a_report_with_no_visitors_says_why_and_keeps_its_dates(tmp_path, caplog):
    track = pl.concat(track_of((NOON + 45 * i, NOON + 45 * i, 2), device=str(i)) for i in range(9))
    radiofix.report(track, site=SITE, output=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "no dates" not in page
    assert all("9 were outside or heard for under 30 s" in text for text in (page, caplog.text))


def test_the_dwell_in_a_real_laboratory_does_not_depend_on_the_time_out(needs_data, tmp_path):
    for path in needs_data("brno").rglob("*2024-03-15*.pcap"):
        shutil.copy(path, tmp_path / f"{path.parent.name}.pcap")
    room = {"id": "lab", "outline": [(0, 0), (12, 0), (12, 8), (0, 8)]}
    site = site_of({"position_1": (1, 4), "position_2": (11, 4)}, zones=[room])
    usual, *others = (
        radiofix.report(
            radiofix.track(list(tmp_path.glob("*.pcap")), site=site, away_after=away_after),
            site=site,
            output=tmp_path / "r.html",
        )
        for away_after in (120, 30, 600)
    )
    for other in others:
        assert other.median_visit_s == pytest.approx(usual.median_visit_s, rel=0.01)
        assert other.visitor_seconds == pytest.approx(usual.visitor_seconds, rel=0.01)
