"""Two phones survey one site, in a real browser."""

import time

import pytest

from radiofix.io.sites.site_file import site_as_toml
from tests.scenes import site_of
from tests.service.static.test_page import ROOM, press, serving, stand, tap, visit

expect = pytest.importorskip("playwright.sync_api").expect


def mark(page, device, place):
    page.locator("#survey-device").select_option(device)
    tap(page, place)
    with page.expect_response(lambda response: response.request.method == "POST"):
        press(page, "I am here")
    expect(page.locator("#notice")).to_contain_text("Marked")


def test_a_second_phone_and_a_reload_lose_no_mark(browser, tmp_path):
    devices = [{"id": "ana", "name": "Ana <b>"}, {"id": "bo"}]
    site = site_of(floors=[{"id": "0", "outline": ROOM}], devices=devices)
    with (
        serving(tmp_path, site_as_toml(site)) as service,
        visit(browser, service, width=390) as ana,
        visit(browser, service, width=390) as bo,
    ):
        expect(ana.locator(".figures")).to_contain_text("no fault seen")
        start = time.time() - 3600  # A replay's clock stands still when it ends.
        for device, page in (("ana", ana), ("bo", bo)):
            stand(service, device, (2, 2), start + 4 * (device == "bo"), seconds=4)
            press(page, "Survey")
        mark(ana, "ana", (2, 2))
        mark(bo, "bo", (3, 2))
        mark(bo, "bo", (2, 4))

        ana.reload()
        expect(ana.locator("#connection")).to_have_text("Connected")
        press(ana, "Survey")
        expect(ana.locator("#map .mark")).to_have_text(["1", "2", "3"])
        expect(ana.locator("#marks li").last).to_contain_text("Ana <b>")
        press(ana, "Undo mark")
        expect(ana.locator("#unmark")).to_be_disabled()
        expect(bo.locator("#map .mark")).to_have_text(["2", "3"])
        press(bo, "Remove mark 2")
        expect(ana.locator("#mark-count")).to_have_text("1 mark")
        assert [mark["id"] for mark in service.http.get("/v1/marks").json()] == [3]
