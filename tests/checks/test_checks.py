import json

import numpy as np
import polars as pl
import pytest

import radiofix
from radiofix.api.checking import check
from radiofix.errors import InputError
from radiofix.io.sites.site_file import site_as_toml
from tests.scenes import CORNERS, heard, site_of

OUTLINE = [(0, 0), (10, 0), (10, 8), (0, 8)]


def box(left, bottom, right, top):
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def room(anchors=CORNERS, zones=None, **floor):
    zones = [{"id": name, "outline": outline} for name, outline in (zones or {}).items()]
    return site_of(anchors, floors=[{"id": "0", "outline": OUTLINE} | floor], zones=zones)


def with_anchors(site, **changes):
    anchors = [a.model_copy(update=changes.get(a.id, {})) for a in site.anchors]
    return site.model_copy(update={"anchors": tuple(anchors)})


def found(checkup):
    return [(finding.kind, *finding.ids) for finding in checkup.findings]


def two_floors(upstairs, **upper):
    floors = [
        {"id": "0", "outline": OUTLINE, "stairs": [box(0, 0, 1, 2)]},
        {"id": "1", "outline": OUTLINE} | upper,
    ]
    anchors = [
        {"id": name, "x": x, "y": y, "floor": "1" if name in upstairs else "0"}
        for name, (x, y) in CORNERS.items()
    ]
    return radiofix.Site.model_validate({"floors": floors, "anchors": anchors})


@pytest.fixture(scope="module")
def home():
    return radiofix.simulate("home", seed=2)


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        (room(CORNERS | {"f": (5, -4)}), ("anchor-outside", "f")),
        (site_of(CORNERS | {"f": (500, 0)}), ("anchor-far", "f")),
        (room(CORNERS | {"f": (5, 4)}), ("one-spot", "e", "f")),
        (room({"a": (0, 1), "b": (4, 3), "c": (8, 5)}), ("in-a-line", "a", "b", "c")),
        (site_of({"007": (0, 0)}), ("too-few", "007")),
        (two_floors("", stairs=[box(0, 0, 1, 2)]), ("empty-floor", "1")),
        (two_floors("e"), ("no-stairs", "1")),
        (with_anchors(room(), a={"z": 250}), ("height", "a")),
        (with_anchors(room(), **{name: {"z": 9} for name in CORNERS}), ("feet",)),
        (room(zones={"z": [(0, 0), (4, 4), (4, 0), (0, 4)]}), ("self-crossing", "z")),
        (room(zones={"z": box(9, 0, 15, 3)}), ("zone-outside", "z")),
        (room(zones={"z": box(2, 2, 3, 3)}, obstacles=[box(1, 1, 4, 4)]), ("zone-blocked", "z")),
        (room(zones={"y": box(0, 0, 4, 4), "z": box(2, 2, 8, 8)}), ("zone-overlap", "y", "z")),
        (room(walls=[[(7, 0), (7, 8)]]), ("cut-off", "0")),
    ],
)
def test_each_mistake_in_a_site_is_found_and_nothing_else(site, expected):
    checkup = check(site=site)
    assert found(checkup) == [expected]
    assert json.dumps(checkup.as_dict(), allow_nan=False)


def test_doors_and_nested_zones_are_no_mistakes():
    zones = {"all": OUTLINE, "left": box(0, 0, 5.1, 8), "right": box(5, 0, 10, 8)}
    assert not check(site=room(zones=zones, walls=[[(7, 0), (7, 7)]])).findings


def test_a_plan_image_is_sought_beside_the_site_and_never_overwritten(tmp_path):
    path, image = tmp_path / "site.toml", tmp_path / "plan.png"
    path.write_text(site_as_toml(room(image={"file": "plan.png", "bounds": [0, 0, 10, 8]})))
    assert found(check(site=path)) == [("missing-image", "0")]
    image.touch()
    assert not check(site=path).findings
    with pytest.raises(InputError, match="also an input"):
        check(site=path, output=image)


def test_the_end_without_anchors_is_drawn_and_named_as_weak(tmp_path):
    site = room(outline=box(0, 0, 16, 8), zones={"$far$": box(12, 0, 16, 8)})
    checkup = check(site=site, output=tmp_path / "map.svg")
    assert checkup.weak_spots[0].zone == "$far$"
    assert "$far$" in (tmp_path / "map.svg").read_text()


def test_sound_sites_get_no_findings(home):
    assert not check(home.readings, site=home.site).findings
    assert not check(site=radiofix.simulate("store", devices=1, duration="10s").site).findings


def test_an_anchor_that_the_only_phone_is_far_from_is_not_called_silent(caplog):
    places = {"a": (0, 0), "b": (7, 0), "c": (12, 1), "d": (0, 7), "e": (6, 8), "f": (12, 8)}
    bedroom, kitchen = np.arange(0, 3600, 2), np.arange(3600, 3900, 2)
    rows = pl.concat(
        heard(times, xy, places, power=-55, exponent=3.8, noise=2)
        for times, xy in [(bedroom, (1.5, 1.5)), (kitchen, (10, 6))]
    ).filter(pl.col("rssi") > -90)
    assert not check(rows, site=site_of(places)).findings
    tracker = radiofix.Tracker(site=site_of(places))
    tracker.push(rows.filter(pl.col("time") < 600))
    assert (tracker.faults(), "silent" in caplog.text) == ({}, False)


def test_an_anchor_moved_5_m_is_named(home):
    anchor = home.site.anchors[4]
    wrong = {"x": anchor.x + (5 if anchor.x < 6 else -5)}
    checkup = check(home.readings, site=with_anchors(home.site, **{anchor.id: wrong}))
    assert found(checkup) == [("moved", anchor.id)]


def test_swapped_ids_are_named_as_a_pair(home):
    one, other = home.site.anchors[0].id, home.site.anchors[5].id
    readings = home.readings.with_columns(
        pl.col("anchor").cast(pl.String).replace({one: other, other: one})
    )
    assert found(check(readings, site=home.site)) == [("swapped", one, other)]


@pytest.mark.parametrize(
    ("kind", "column", "value", "packets"),
    [
        ("stuck", "rssi", -60, True),
        ("silent", "rssi", None, True),
        ("silent", "rssi", pl.when(pl.col("time") < 1.7e9 + 300).then("rssi"), True),
        ("clock", "time", pl.col("time") + 4, True),
        ("clock", "time", pl.col("time") + 3600, True),
        ("clock", "time", pl.col("time") + 3600, False),
        ("clock", "time", pl.col("time") - 1.7e9, True),
        ("clock", "time", pl.col("time") - 1.7e9, False),
    ],
)
def test_a_faulty_anchor_is_named_once(home, kind, column, value, packets):
    name = home.site.anchors[3].id
    readings = (
        home.readings.with_columns(pl.col("time") - pl.min("time") + 1.7e9)
        .with_columns(pl.when(anchor=name).then(value).otherwise(column).alias(column))
        .drop_nulls()
        .drop([] if packets else ["packet"])
    )
    assert found(check(readings, site=home.site)) == [(kind, name)]


def test_a_stranger_is_named_with_its_nearest_match_and_thin_traffic_is_admitted():
    readings = heard(np.arange(60), (3, 3), CORNERS | {"lobby_2": (2, 2)}, noise=3)
    checkup = check(readings, site=site_of(CORNERS | {"lobby-2": (2, 2)}))
    assert found(checkup) == [("stranger", "lobby_2"), ("silent", "lobby-2")]
    assert "Did you mean 'lobby-2'?" in checkup.findings[0].message
    assert "positions were not checked" in str(checkup)


def test_readings_of_another_site_are_a_finding():
    checkup = check(heard(np.arange(9), (3, 3), {"elsewhere": (0, 0)}), site=site_of())
    assert found(checkup) == [("stranger", "elsewhere")]
