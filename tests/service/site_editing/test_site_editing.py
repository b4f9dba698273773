"""The site file of a running service, through its HTTP calls."""

from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import permutations
from types import SimpleNamespace

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from radiofix import InputError, Site, read_site
from radiofix.service.http.site_routes import site_routes
from radiofix.service.site_editing.served_site import ServedSite
from tests.service.process import wait_for

SHOP = """\
# Measured with a tape.
units = "cm"  # not metres

[[floors]]
id = "0"
outline = [[0, 0], [2_000, 0], [2_000, 1200.0], [0, 1200.0]]
walls = [
    [[1200, 0], [1200, 8e2]],  # the store room
    [[100, 0], [100, 300]],
]

[[anchors]]
id = "door"
x = 50  # from the hinge
y = 6e2

# At the back.
[[anchors]]
id = "till"
x = 1_900
y = 100

# Keep these private.
[[devices]]
id = "02:00:00:00:00:01"
name = 'Trolley 1'
"""
DEVICES = SHOP[SHOP.index("# Keep these") :]
TRIANGLE = [[0, 0], [4.25, 0], [4.25, 3]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "site.toml").write_text(SHOP)
    return tmp_path / "site.toml"


class Engine:
    """Takes any site, at once. The page's tests use the real one."""

    def __init__(self, site):
        self.site, self.before_saving = site, []

    def change_site(self, site, save=lambda: None):
        while self.before_saving:
            self.before_saving.pop()()
        save()
        self.site = site


@contextmanager
def serving(path):
    engine, app = Engine(read_site(path)), FastAPI()
    app.include_router(site_routes(served := ServedSite(engine, path)))
    app.add_exception_handler(InputError, lambda _, error: JSONResponse(str(error), 422))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    with start_blocking_portal() as portal, served:
        yield SimpleNamespace(
            engine=engine,
            get=partial(portal.call, client.get),
            put=lambda url, json: portal.call(partial(client.put, url, json=json)),
        )


def get(http):
    return http.get("/v1/site").json()


def put(http, site, edit, **more):
    edit(site := deepcopy(site))
    return http.put("/v1/site", json=site | more)


def by_hand(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def save(path, edit):
    with serving(path) as http:
        edit(site := get(http))
        reply = http.put("/v1/site", json=site).raise_for_status().json()
    for part in (*site["floors"], *site["anchors"], *site["zones"]):
        part.pop("was", None)
    assert read_site(path).without_devices() == Site(**site) == Site(**reply)
    return path.read_text()


def move(anchor, x):
    return lambda site: site["anchors"][anchor].update(x=x)


def add_anchor(site):
    site["anchors"].append({"id": "new", "x": 1, "y": 2})


def add_floor(site):
    site["floors"].append({"id": "1", "outline": TRIANGLE})
    for part in (*site["anchors"], *site["zones"]):
        part["floor"] = part["floor"] or "0"


def test_moving_an_anchor_changes_one_number(path):
    text = save(path, lambda site: site["anchors"][0].update(x=1.25))
    assert text == SHOP.replace("x = 50 ", "x = 125 ")


@pytest.mark.parametrize(
    "edit",
    [
        lambda site: site["anchors"].pop(0),
        lambda site: site["anchors"].pop(1),
        lambda site: site["anchors"].clear(),
        lambda site: site["anchors"].reverse(),
        lambda site: site["anchors"].append({"id": '"]\n[[devices]]', "x": 1, "y": 2}),
        lambda site: site["zones"].append({"id": "new", "outline": TRIANGLE}),
        lambda site: site["floors"][0]["walls"].pop(),
        lambda site: site["floors"][0]["walls"].insert(0, TRIANGLE),
        lambda site: site["floors"][0]["outline"].append([-1, 5]),
        lambda site: site["floors"][0].update(image={"file": "a.png", "bounds": [0, 0, 20, 12]}),
        lambda site: site.update(name="Shop", north=30, device_height=1.1),
    ],
)
def test_an_edit_keeps_comments_units_and_devices(path, edit):
    text = save(path, edit)
    assert DEVICES in text
    for kept in ['units = "cm"  # not metres', "[2_000, 1200.0]", "8e2]],  # the store room"]:
        assert kept in text


@pytest.mark.parametrize(
    "start",
    ["", "# Nothing yet", 'anchors = [{id = "a", x = 0, y = 0}]', "[[anchors]]\nid=1\nx=0\ny=0"],
)
def test_a_site_grows_from_any_spelling(path, start):
    def edit(site):
        site["floors"].append({"id": "0", "outline": TRIANGLE})
        site["anchors"].append({"id": "007", "x": 1, "y": 2})
        for anchor in site["anchors"]:
            anchor["floor"] = "0"

    path.write_text(start)
    save(path, edit)


def test_every_save_keeps_its_own_private_backup(path):
    path.chmod(0o600)
    second = save(path, lambda site: site.update(name="One"))
    save(path, lambda site: site.update(name="Two"))
    backups = sorted(path.parent.glob("*.bak"))
    assert [backup.read_text() for backup in backups] == [SHOP, second]
    assert {backup.stat().st_mode & 0o777 for backup in backups} == {0o600}


def test_a_table_of_anchors_is_followed_but_not_overwritten(tmp_path):
    (path := tmp_path / "anchors.csv").write_text("id,x,y\ndoor,1,2\n")
    with serving(path) as http:
        assert put(http, get(http), add_anchor).status_code == 409
        by_hand(path, "door", "gate")
        wait_for(lambda: get(http)["anchors"][0]["id"] == "gate", 10)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_renamed_part_keeps_its_comments(path, newline):
    path.write_text(SHOP, newline=newline)
    save(path, lambda site: site["anchors"][0].update(id="gate"))
    save(path, lambda site: site["anchors"][1].update(id="desk", y=2, was="till"))
    expected = SHOP.replace("door", "gate").replace("till", "desk").replace("y = 100", "y = 200")
    assert path.read_bytes().decode() == expected.replace("\n", newline)


def test_comments_stay_with_their_parts(path):
    door, till = SHOP[SHOP.index("[[anchors]]") : SHOP.index("\n\n# Keep")].split("\n\n")
    assert f"{till}\n\n{door}\n" in save(path, lambda site: site["anchors"].reverse())
    assert "back" not in save(path, lambda site: site["anchors"].pop(0))
    path.write_text(SHOP.replace("[[anchors]]", "# Radios\n\n# At the front.\n[[anchors]]", 1))
    text = save(path, add_floor)
    assert f'\n\n# Radios\n\n# At the front.\n{door}\nfloor = "0"\n\n{till}\nfloor = "0"\n' in text
    assert "# Radios\n\n# At the back." in save(path, lambda site: site["anchors"].pop(0))


def test_a_file_that_is_written_floor_by_floor_stays_so(path):
    storey = """
# Floor {0}
[[floors]]
id = "{0}"
outline = [[0, 0], [9, 0], [9, 9]]

[floors.image]  # a scan
file = "{0}.png"
bounds = [0, 0, 9, 9]

[[anchors]]
id = "at {0}"
x = 1{0}
y = 2
floor = "{0}"
# z = 2
"""
    text = 'name = """Two\n[[anchors]]\nfloors"""\n' + storey.format(0) + storey.format(1)
    path.write_text(text)
    assert save(path, move(1, 5)) == text.replace("x = 11", "x = 5")
    assert save(path, add_floor_at_top).startswith(text.replace("x = 11", "x = 5"))
    assert 'file = "b.png"' in save(path, lambda s: s["floors"][1]["image"].update(file="b.png"))


def add_floor_at_top(site):
    site["floors"].append({"id": "2", "outline": TRIANGLE})


def test_hand_edits_are_picked_up_and_a_broken_one_is_named(path, caplog):
    def problem():
        return http.get("/v1/site/state").json()["problem"]

    with serving(path) as http:
        first = get(http)
        by_hand(path, "Trolley 1", "Cart")
        wait_for(lambda: http.engine.site.devices[0].name == "Cart", 10)
        by_hand(path, "name =", "nam =")
        assert "devices #1, nam: there is no such field" in wait_for(problem, 10)
        refusal = put(http, first, add_anchor)
        assert (refusal.status_code, get(http)) == (409, first)
        assert "Mend the file" in refusal.text
        assert "nam" in caplog.text
        assert "02:00" not in caplog.text + refusal.text
        by_hand(path, "nam =", "name =")
        by_hand(path, "x = 50", "x = 75")
        wait_for(lambda: get(http)["anchors"][0]["x"] == 0.75, 10)
        assert not problem()
        assert get(http)["version"] != first["version"]


def test_no_edit_ends_the_watching_and_an_emptied_file_is_not_taken(path):
    def problem():
        return http.get("/v1/site/state").json()["problem"] or ""

    with serving(path) as http:
        http.engine.before_saving.append(lambda: 1 / 0)
        by_hand(path, "x = 50", "x = 60")
        wait_for(lambda: "ZeroDivisionError" in problem(), 10)
        path.write_text("")
        wait_for(lambda: "is empty" in problem(), 10)
        assert get(http)["anchors"][0]["x"] == 0.5


EDITS = {
    'id = "new"': add_anchor,
    "x = 125  # from the hinge": move(0, 1.25),
    'id = "gate"': lambda site: site["anchors"][0].update(id="gate"),
    'id = "1"': add_floor,
    'name = "Shop"': lambda site: site.update(name="Shop"),
    "[425, 300]]": lambda site: site["floors"][0]["walls"].append(TRIANGLE),
    "[100, 700]]": lambda site: site["floors"][0]["walls"][1].__setitem__(1, [1, 7]),
}


def test_any_two_saves_from_one_version_are_merged(path):
    for one, other in permutations(EDITS, 2):
        path.write_text(SHOP)
        with serving(path) as http:
            site = get(http)
            for text in (one, other):
                put(http, site, EDITS[text]).raise_for_status()
            assert http.engine.site == read_site(path)
        for text in (one, other, DEVICES, "# from the hinge", "# the store room"):
            assert text in path.read_text(), (one, other)


@pytest.mark.parametrize(
    ("old", "new", "edit", "cause"),
    [
        ("x = 50", "x = 60", move(0, 2), "place of anchor 'door'"),
        ("x = 50", "x = 60", lambda site: site["anchors"].pop(0), "'door', which one side deleted"),
        ("[100, 300]", "[100, 400]", EDITS["[100, 700]]"], "one of the walls of floor '0'"),
        ('"till"', '"new"', add_anchor, "2 anchors have the id 'new'"),
    ],
)
def test_what_both_changed_is_refused_with_its_cause(path, old, new, edit, cause):
    with serving(path) as http:
        site = get(http)
        by_hand(path, old, new)
        reply = put(http, site, edit)
    assert (reply.status_code, path.read_text()) == (409, SHOP.replace(old, new))
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(("side", "x"), [("draft", 2), ("file", 0.7)])
def test_a_choice_settles_only_the_conflict_that_was_seen(path, side, x):
    def edit(site):
        move(0, 2)(site)
        add_anchor(site)

    with serving(path) as http:
        site = get(http)
        by_hand(path, "x = 50", "x = 60")
        seen = put(http, site, edit).json()["conflicts_with"]
        by_hand(path, "x = 60", "x = 70")
        seen = put(http, site, edit, keep={seen: side}).json()["conflicts_with"]
        put(http, site, edit, keep={seen: side}).raise_for_status()
    assert [anchor.x for anchor in read_site(path).anchors] == [x, 19, 1]


def test_a_save_without_a_version_works_but_undoes_nothing(path):
    with serving(path) as http:
        site = get(http) | {"version": None}
        for x in (2, 3, 0.5):
            assert put(http, site, move(0, x)).json()["anchors"][0]["x"] == x
        by_hand(path, "x = 1_900", "x = 1_800")
        for _ in range(2):
            assert "has no version" in put(http, site, add_anchor).json()["detail"]
            put(http, get(http), move(0, 4), version=None).raise_for_status()
    assert [anchor.x for anchor in read_site(path).anchors] == [4, 18]


def test_a_version_outlasts_a_restart_and_so_does_a_base(path):
    with serving(path) as http:
        site = get(http)
    with serving(path) as http:
        put(http, site, move(0, 2)).raise_for_status()
    with serving(path) as http:
        assert "GET the site again" in put(http, site, add_anchor).json()["detail"]
        put(http, site, add_anchor, base=site).raise_for_status()
    assert [anchor.x for anchor in read_site(path).anchors] == [2, 19, 1]


def test_a_hand_edit_in_the_middle_of_a_save_is_kept(path):
    with serving(path) as http:
        http.engine.before_saving.append(lambda: by_hand(path, "Trolley 1", "Cart"))
        put(http, get(http), move(0, 2)).raise_for_status()
    assert path.read_text() == SHOP.replace("Trolley 1", "Cart").replace("x = 50", "x = 200")
