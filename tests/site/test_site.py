from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from radiofix import InputError, Model, Tracker, calibrate, check, read_site, track
from radiofix.io.sites.site_file import site_as_toml
from radiofix.site.layout import Layout
from tests.scenes import heard, site_of

FOUR = {"a": (0.5, 0.5), "b": (9.5, 0.5), "c": (9.5, 7.5), "d": (0.5, 7.5)}
SHOP = """
name = "Corner shop"
units = "cm"
[[floors]]
id = 0
outline = [[0, 0], [2000, 0], [2000, 1200], [0, 1200]]
walls = [[[1200, 0], [1200, 800]]]
image = { file = "plan.png", bounds = [0, 0, 2000, 1200] }
[[floors]]
id = "loft"
outline = [[0, 0], [500, 0], [500, 500]]
[[anchors]]
id = "door"
x = 50
y = 600
z = 260
floor = "0"
[[anchors]]
id = "007"
x = 300
y = 100
floor = "loft"
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="site.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_site(tmp_path / name)

    return read


def test_lengths_become_metres_and_defaults_stay_metres(read):
    site = read(SHOP)
    layout = Layout.of(site)
    assert_allclose(layout.anchor_xyz, [(0.5, 6, 2.6), (3, 1, 5.5)])
    assert_allclose(layout.device_z, [1.2, 4.2])
    assert site.floors[0].walls == (((12, 0), (12, 8)),)
    assert site.floors[0].image.bounds == (0, 0, 20, 12)


@pytest.mark.parametrize(
    ("old", "new"),
    [(" ", "\xa0"), ('"cm"', '"Centimetres"'), ("\nname", '\ntimezone = "utc"\nname')],
)
def test_a_site_is_read_as_it_is_typed(read, old, new):
    assert read(SHOP.replace(old, new)) == read(SHOP)


def test_an_id_that_is_typed_as_a_number_keeps_its_digits(read):
    assert read(SHOP.replace('"007"', "1.10")).anchors[1].id == "1.10"


def test_a_written_site_reads_back(read, home):
    assert read(site_as_toml(home.site)) == home.site


def test_a_table_of_anchors_is_a_site(read):
    text = "Name;X (ft);Y (ft);Floor\n007;0;0;10\nb;50;25,5;-1\nc;10;10;2\n"
    layout = Layout.of(read(text, "anchors.csv"))
    assert layout.floor_ids == ("-1", "2", "10")
    assert layout.anchor_ids == ("007", "b", "c")
    assert_allclose(layout.anchor_xyz[1], (15.24, 7.7724, 2.5))
    assert np.all(layout.bounds[:, :2] < 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x = 50\n", "x = \n", "not valid TOML.*line 14"),
        ("x = 50\n", "", "anchors 'door', x: this is required"),
        ("x = 50\n", "x = nan\n", "anchors 'door', x: .*finite"),
        ("walls", "wals", "wals: there is no such field. Did you mean 'walls'"),
        ('"007"', '"door"', "2 anchors have the id 'door'"),
        ('floor = "loft"', 'floor = "lof"', "floor 'lof'.*Did you mean 'loft'"),
        ('floor = "loft"', "", "anchor '007' needs a floor"),
        ("[500, 500]", "[900, 0]", "floors 'loft', outline: its corners enclose no area"),
        ('"cm"', '"yards"', "units: .*'yards'"),
        ("x = 50\n", "x = 50,5\n", "line 14.*point for decimals"),
        ("x = 50\n", "x = 50 cm\n", "Leave out the unit"),
        ('"007"', "007", "Put the text in quotes"),
        ('"door"', "\u201cdoor\u201d", "straight quotes"),
        ('"plan.png"', '"C:\\plan.png"', "not a backslash"),
        ('floor = "loft"', 'floor = "loft"\nnorth = 9', "Move it above the first"),
        ('floor = "loft"', 'floor = "loft"\n[zones]', r"Start each with \[\[zones"),
        ('units = "cm"', "", "559 m apart.*units"),
        ('units = "cm"', 'timezone = "Mars"', "timezone: 'Mars' is no time zone"),
    ],
)
def test_a_mistake_in_the_site_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        Layout.of(read(SHOP.replace(old, new)))


def test_a_repeated_anchor_in_a_table_is_named_by_line(read):
    with pytest.raises(InputError, match="line 3: id is 'aa-bb-cc-dd-ee-ff'"):
        read("id,x,y\nAA:BB:CC:DD:EE:FF,0,0\naa-bb-cc-dd-ee-ff,5,5\n", "anchors.csv")


def with_height(site, z):
    first, *others = site.anchors
    return site.model_copy(update={"anchors": (first.model_copy(update={"z": z}), *others)})


def outlined(anchors=FOUR, scale=1, shift=0):
    outline = (np.array([(0, 0), (10, 0), (10, 8), (0, 8)]) * scale + shift).tolist()
    return site_of(anchors, floors=[{"id": "0", "outline": outline}])


@pytest.mark.parametrize(
    ("site", "kind", "cause"),
    [
        (site_of(FOUR | {"c": (950, 750)}), "anchor-far", "'c' at .* 1,203 m from any other"),
        (site_of(FOUR | {"a": (50, 50)}), "anchor-far", "'a' at .* same units"),
        (site_of(FOUR | {"b": (95, 0.5)}), "anchor-far", "'b' at"),
        (site_of({"a": (0, 0), "b": (9, 0), "c": (9500, 7)}), "anchor-far", "'c' at"),
        (outlined(FOUR | {"c": (950, 750)}), "anchor-outside", "'c' at .* outside the outline"),
        (with_height(site_of(FOUR), 240), "height", "z = 240"),
        (outlined(shift=100), "anchor-outside", "129 m from its nearest anchor"),
        (outlined(scale=100), "outline-size", "1,000 m across"),
        (site_of(FOUR | {"Total": (20, 16)}), "total-row", "'Total' .* sums up"),
        (site_of(FOUR | {"Итого": (20, 16)}), "total-row", "sums up"),
        (site_of(FOUR | {"Sum:": (20, 16), "Mean": (5, 4)}), "total-row", "sums up"),
        (site_of(FOUR | {"Average": (5, 4)}), "total-row", "sums up"),
    ],
)
def test_what_check_knows_to_be_a_mistake_is_refused(site, kind, cause):
    readings = heard(range(9), (3, 3), FOUR).drop("x", "y")
    for call in (partial(track, readings), partial(calibrate, readings), Tracker):
        with pytest.raises(InputError, match=cause):
            call(site=site)
    assert kind in {finding.kind for finding in check(site=site).findings}


@pytest.mark.parametrize(
    "site",
    [
        outlined(FOUR | {"porch": (14, 4)}),
        outlined(FOUR | {"gate": (55, 4)}),
        site_of(FOUR | {"gate": (55, 4)}),
        site_of(FOUR | {"barn": (200, 150), "stable": (208, 150)}),
        outlined(FOUR | {"shed": (150, 110)}, scale=16),
        site_of({"a": (0, 0), "b": (10, 0), "d": (0, 8), "c": (10, 8)}),
        site_of(FOUR | {"total": (5, 4)}),
    ],
)
def test_what_may_well_be_true_is_tracked(site):
    assert len(track(heard(range(9), (3, 3), FOUR), site=site, method="centroid"))


def test_a_model_of_a_mistaken_site_opens_and_tracks_on_the_mended_one(tmp_path):
    Model(method="centroid", site=site_of(FOUR | {"c": (950, 750)})).save(path := tmp_path / "m")
    readings = heard(range(9), (3, 3), FOUR)
    assert len(track(readings, model=Model.load(path), site=site_of(FOUR)))
    with pytest.raises(InputError, match="same units"):
        track(readings, model=path)


def test_a_total_row_is_named_when_it_is_read(read, caplog):
    read("id,x,y\na,1,1\nb,9,1\nc,9,7\nTotal,19,9\n", "anchors.csv")
    assert "'Total' at (19.0, 9.0) sums up" in caplog.text
