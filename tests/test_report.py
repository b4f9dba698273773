import polars as pl
import pytest

import radiofix
from tests.scenes import site_of
from tests.test_visits import track_of
from tests.test_zones import box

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
    assert summary.by_hour.nonzero()[0].tolist() == [17]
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


def test_each_floor_gets_a_heat_map(home, tmp_path):
    radiofix.report(home.truth, site=home.site, output=tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("data:image/png") == 3
