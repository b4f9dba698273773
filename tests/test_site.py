import numpy as np
import pytest
from numpy.testing import assert_allclose

from radiofix import InputError, read_site
from radiofix.core.layout import Layout
from radiofix.formats.site_file import site_as_toml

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
        (tmp_path / name).write_text(text)
        return read_site(tmp_path / name)

    return read


def test_lengths_become_metres_and_defaults_stay_metres(read):
    site = read(SHOP)
    layout = Layout.of(site)
    assert_allclose(layout.anchor_xyz, [(0.5, 6, 2.6), (3, 1, 5.5)])
    assert_allclose(layout.device_z, [1.2, 4.2])
    assert site.floors[0].walls == (((12, 0), (12, 8)),)
    assert site.floors[0].image.bounds == (0, 0, 20, 12)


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
