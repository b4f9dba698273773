"""The map, in a real browser against the real service."""

import re
import time
from contextlib import contextmanager

import numpy as np
import pytest

from radiofix.io.sites.site_file import read_site, site_as_toml
from tests.scenes import heard, site_of
from tests.service.process import Service
from tests.service.site_editing.test_site_editing import by_hand

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

ROOM = [[0, 0], [10, 0], [10, 8], [0, 8]]
HOSTILE = "=<img src=x id=\"injected\">, 'too'"
# Where the opaque pixels of the canvas are, in metres; radii and trails are translucent.
DOT_X = """async () => {
    const { map } = await import("/static/map.js");
    const canvas = document.querySelector("#map canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let [sum, count] = [0, 0];
    for (let i = 0; i < data.length / 4; i++) {
        if (data[4 * i + 3] === 255) [sum, count] = [sum + (i % canvas.width), count + 1];
    }
    return count ? map.containerPointToLatLng([sum / count, 0]).lng : NaN;
}"""


@contextmanager
def visit(browser, service, *, with_token=True, width=1200):
    """Open the page, and require that it breaks nothing and calls nobody else."""
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        page, problems, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
        page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        page.goto(f"{service.url}/#token={service.token}" if with_token else service.url)
        if with_token:
            expect(page.locator("#connection")).to_have_text("Connected")
        yield page
    assert not problems
    assert all(url.startswith(service.url) for url in requests)


def pixel(page, x, y):
    return page.evaluate(
        """async (place) => {
            const { map } = await import("/static/map.js");
            const [box, point] = [map.getContainer().getBoundingClientRect(),
                                  map.latLngToContainerPoint(place)];
            return [box.left + point.x, box.top + point.y];
        }""",
        [y, x],
    )


def tap(page, *points):
    for point in points:
        page.mouse.click(*pixel(page, *point))


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def answer(page, text):
    page.locator("dialog input").fill(text)
    press(page, "OK")
    expect(page.locator("dialog")).to_have_count(0)


def save(page):
    press(page, "Save site")
    expect(page.locator("#save")).to_be_disabled()


def stand(service, device, place, start, seconds=30):
    readings = heard(start + np.arange(0, seconds, 0.5), place, device=device, noise=1)
    service.http.post("/v1/readings", json=readings.drop("x", "y").to_dicts()).raise_for_status()


def wait_for_dot(page, left, right):
    deadline = time.monotonic() + 60
    while not left < (x := page.evaluate(DOT_X)) < right:
        assert time.monotonic() < deadline, f"the dot is at x = {x}"
        page.wait_for_timeout(100)


@contextmanager
def serving(folder, text):
    (folder / "site.toml").write_text(text)
    with Service(folder / "site.toml", folder / "data") as service:
        yield service


def test_a_dot_moves_and_is_replayed_and_surveyed_on_a_phone(browser, tmp_path):
    site, start = site_of(floors=[{"id": "0", "outline": ROOM}]), int(time.time()) - 60
    with (
        serving(tmp_path, site_as_toml(site)) as service,
        visit(browser, service, width=390) as page,
    ):
        assert "token" not in page.url
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        stand(service, "tag", (2, 2), start)
        wait_for_dot(page, 0, 4)
        stand(service, "tag", (8, 6), start + 30)
        wait_for_dot(page, 6, 10)

        press(page, "Replay")
        page.locator("#replay-slider").fill(str(start + 20))
        wait_for_dot(page, 0, 4)

        press(page, "Survey")
        page.locator("#survey-device").select_option(index=1)
        tap(page, (8, 6))
        press(page, "I am here")
        expect(page.locator("#mark-count")).to_have_text("1 mark")
        press(page, "Undo mark")
        expect(page.locator("#mark-count")).to_have_text("0 marks")


def test_a_site_is_drawn_from_nothing_and_loads_again(browser, tmp_path):
    with serving(tmp_path, "# My shop\n") as service, visit(browser, service) as page:
        page.screenshot(
            path=tmp_path / "plan.png", clip={"x": 0, "y": 0, "width": 300, "height": 200}
        )
        page.locator("#plan-file").set_input_files(tmp_path / "plan.png")
        answer(page, "15")
        expect(page.locator("#map img")).to_be_visible()
        press(page, "Outline")
        tap(page, (1, 1), (14, 1), (14, 9), (1, 9), (1, 1))
        press(page, "Wall")
        tap(page, (7, 1), (7, 5))
        press(page, "Finish", "Zone")
        tap(page, (2, 2), (5, 2), (5, 5))
        press(page, "Finish")
        answer(page, "checkout")
        press(page, "Anchor")
        for name, place in {"door": (3, 8), "spare": (10, 3)}.items():
            tap(page, place)
            answer(page, name)
        press(page, "Select")
        tap(page, (10, 3))
        press(page, "Delete")
        drag(page, (3, 8), (12, 7))
        save(page)

        page.reload()
        expect(page.locator("#map .label")).to_have_text("checkout")
        expect(page.locator("#map img")).to_have_js_property("naturalWidth", 300)

    site = read_site(tmp_path / "site.toml")
    (floor,), (zone,), (anchor,) = site.floors, site.zones, site.anchors
    assert floor.image.bounds == (0, 0, 15, 10)
    np.testing.assert_allclose(floor.outline, [(1, 1), (14, 1), (14, 9), (1, 9)], atol=0.05)
    np.testing.assert_allclose(floor.walls, [[(7, 1), (7, 5)]], atol=0.05)
    np.testing.assert_allclose(zone.outline, [(2, 2), (5, 2), (5, 5)], atol=0.05)
    np.testing.assert_allclose((anchor.x, anchor.y), (12, 7), atol=0.05)
    assert "# My shop" in (tmp_path / "site.toml").read_text()


def drag(page, start, end):
    page.mouse.move(*pixel(page, *start))
    page.mouse.down()
    page.mouse.move(*pixel(page, *end), steps=4)
    page.mouse.up()


def test_a_site_is_reshaped_renamed_and_given_a_floor(browser, tmp_path):
    zone = {"id": "old", "outline": [(1, 1), (4, 1), (4, 3)]}
    site = site_of(floors=[{"id": "0", "outline": ROOM}], zones=[zone])
    with serving(tmp_path, site_as_toml(site)) as service, visit(browser, service) as page:
        press(page, "Edit")
        tap(page, (3.5, 1.5))
        press(page, "Rename")
        answer(page, "new")
        drag(page, (4, 3), (4, 6))
        for corners in ([(6, 5), (8, 5), (8, 7)], [(6, 1), (8, 1), (8, 2)]):
            press(page, "Obstacle")
            tap(page, *corners)
            press(page, "Finish")
        press(page, "Undo", "Add a floor")
        answer(page, "attic")
        save(page)

    saved = read_site(tmp_path / "site.toml")
    assert saved.floor_ids == ("0", "attic")
    assert [(zone.id, zone.floor) for zone in saved.zones] == [("new", "0")]
    np.testing.assert_allclose(saved.zones[0].outline, [(1, 1), (4, 1), (4, 6)], atol=0.05)
    np.testing.assert_allclose(saved.floors[0].obstacles, [[(6, 5), (8, 5), (8, 7)]], atol=0.05)


def test_hostile_names_stay_text_behind_the_token(browser, tmp_path):
    site = site_of(
        name=HOSTILE,
        floors=[{"id": HOSTILE, "outline": ROOM}],
        zones=[{"id": HOSTILE, "outline": ROOM}],
        devices=[{"id": "tag", "name": HOSTILE}],
    )
    text = site_as_toml(site) + f"\n[[anchors]]\nid = '''{HOSTILE}'''\nx = 2\ny = 6\n"
    with serving(tmp_path, text) as service, visit(browser, service, with_token=False) as page:
        answer(page, service.token)
        stand(service, "tag", (5, 5), time.time() - 30)
        page.mouse.move(*pixel(page, 2, 6))
        page.locator(".anchor").last.hover()
        for place in ["h1", ".label", ".leaflet-tooltip", "#zones", "#anchors", "#devices span"]:
            expect(page.locator(place)).to_contain_text(HOSTILE)

        page.locator("#search").fill("nobody")
        expect(page.locator("#devices li")).to_have_count(0)
        page.locator("#search").fill("")
        with page.expect_response(re.compile("/v1/tracks")):
            press(page, "Replay")
        expect(page.locator("#devices small")).to_have_text(HOSTILE)
        expect(page.locator("#injected")).to_have_count(0)


HOME = """\
[[floors]]
id = "0"
outline = [[0, 0], [10, 0], [10, 8], [0, 8]]

# Behind the sofa.
[[anchors]]
id = "sofa"
x = 2  # from the window
y = 2

# On the fridge.
[[anchors]]
id = "fridge"
x = 8
y = 6
"""


def test_a_hand_edit_and_a_second_tab_lose_nothing(browser, tmp_path):
    path = tmp_path / "site.toml"
    with (
        serving(tmp_path, HOME) as service,
        visit(browser, service) as page,
        visit(browser, service) as other,
    ):
        press(page, "Edit")
        drag(page, (2, 2), (3, 3))
        tap(page, (3, 3))
        press(page, "Rename")
        answer(page, "couch")

        by_hand(path, "[[floors]]", 'name = "Home"\n[[floors]]')
        by_hand(path, "y = 6\n", 'y = 6\n\n[[devices]]\nid = "tag"\nname = "Keys"\n')
        expect(other.locator("h1")).to_have_text("Home")
        service.send(heard(time.time() - np.arange(20), (5, 5), {"sofa": (2, 2), "fridge": (8, 6)}))
        expect(other.locator("#devices")).to_contain_text("Keys")
        press(other, "Edit", "Anchor")
        tap(other, (8, 1))
        answer(other, "hall")
        save(other)

        press(page, "Add a floor")
        answer(page, "attic")
        save(page)
        expect(page.locator("h1")).to_have_text("Home")
        expect(other.locator("#floors button")).to_have_count(2)

    site, text = read_site(path), path.read_text()
    assert [(a.id, round(a.x), a.floor) for a in site.anchors] == [
        ("couch", 3, "0"),
        ("fridge", 8, "0"),
        ("hall", 8, "0"),
    ]
    assert re.search(r'# Behind the sofa.\n.*\nid = "couch"\nx = \S+  # from the window', text)
    assert '# On the fridge.\n[[anchors]]\nid = "fridge"' in text
    assert site.devices[0].name == "Keys"


def test_a_refused_draft_is_kept_until_it_can_be_saved(browser, tmp_path):
    path = tmp_path / "site.toml"
    with serving(tmp_path, HOME) as service, visit(browser, service) as page:
        press(page, "Edit")
        drag(page, (2, 2), (3, 3))
        drag(page, (8, 6), (7, 5))
        by_hand(path, "x = 8", "x = ")
        expect(page.locator("#notice")).to_contain_text("line 14")
        press(page, "Save site")
        expect(page.locator("#notice")).to_contain_text("Mend the file")

        by_hand(path, "x = \n", "x = 9\n")
        press(page, "Save site")
        expect(page.locator("#notice")).to_contain_text("place of anchor 'fridge'")
        assert path.read_text() == HOME.replace("x = 8", "x = 9")
        press(page, "Keep theirs")
        expect(page.locator("#save")).to_be_disabled()
        expect(page.locator("#notice")).to_be_hidden()

    np.testing.assert_allclose(
        [(a.x, a.y) for a in read_site(path).anchors], [(3, 3), (9, 6)], atol=0.05
    )
