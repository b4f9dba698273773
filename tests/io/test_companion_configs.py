"""ESPresense-companion configs, as people write them."""

import pytest
import shapely

from radiofix import InputError, read_site

HOUSE = """\
floors:
  - id: ground
    bounds: [[-1, -1, 0], [17, 18, 3]]
    rooms:
      - {name: Hall, points: [[0, 0], [4, 0], [4, 6], [0, 6]]}
      - {name: Den, points: [[4.2, 0], [8, 0], [8, 3], [4.2, 3]]}
nodes:
  - {name: One, point: [0.2, 0.3, 1.1], floors: [ground]}
  - {name: Two, point: [7.5, 2.8, 1.1]}
"""


@pytest.fixture
def read(tmp_path):
    def read(old="", new="", more=""):
        assert old in HOUSE
        (tmp_path / "config.yaml").write_text(HOUSE.replace(old, new, 1) + more, encoding="utf-8")
        return read_site(tmp_path / "config.yaml")

    return read


def area(site):
    return shapely.Polygon(site.floors[0].outline).area


def test_the_outline_follows_the_rooms_and_not_the_bounds(read, caplog):
    assert area(read()) == 4 * 6 + 4 * 3
    assert not caplog.text
    in_an_undrawn_room = read(more="  - {name: Three, point: [8, 6, 1]}")
    assert area(in_an_undrawn_room) == 8 * 6


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    bounds: [[-1, -1, 0], [17, 18, 3]]\n", ""),
        ("[[-1, -1, 0], [17, 18, 3]]", "[[17, 18], [0, 0]]"),
        ("[[-1, -1, 0], [17, 18, 3]]", "[[-5, -5, -5], [20, 20, 9]]"),
        ("[ground]}\n  - {name: Two,", "&g [ground]}\n  - {floors: *g, name: Two,"),
        ("{name: Two,", "{<<: {name: Two, point: [0, 0, 0]},"),
        ("[ground]", "Ground"),
        ("id: ground\n", "id:\tground\t# below\n\t\n"),
        ("  - id: ground", "\xa0\xa0-\xa0id:\xa0ground"),
        ("{name: Two,", "{id: null, Name: Two, floors: ~, enabled: yes,"),
        ("nodes:", "gps:\ndevices:\nNodes:"),
    ],
)
def test_another_spelling_is_the_same_house(read, old, new):
    assert read(old, new) == read()


@pytest.mark.parametrize(
    ("name", "zone"),
    [("Küche", "küche"), ("Детская 2", "детская_2"), ("रसोई", "रसोई"), ("客厅", "客厅")],
)
def test_rooms_keep_their_names_in_any_script(read, name, zone):
    assert read("Den", name).zones[1].id == zone


def test_a_node_is_named_as_its_firmware_names_it(read, caplog):
    assert read("Two", "Küche").anchors[1].id == "k_che"
    assert "node 'Küche' is anchor 'k_che'" in caplog.text


def test_repeated_rooms_are_numbered(read):
    assert [zone.id for zone in read("Den", "Hall").zones] == ["hall", "hall_2"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("nodes:", "  - id: attic\nnodes:", "floor 'attic'"),
        ("nodes:", "  - {id: x, bounds: [[-9, -9, -9], [30, 30, 20]]}\nnodes:", "floor 'x'"),
        ("nodes:", "  - {id: outside, bounds: [[-9, -9, 0], [30, 30, 3]]}\nnodes:", "surrounds"),
        ("nodes:", "      - {name: Stub}\nnodes:", "room 'stub'"),
        ("nodes:", "nodes:\n  - {name: Spare}", "node 'Spare', which has no point"),
        ("nodes:", "nodes:\n  - {name: Car, point: [1, 1, 1], stationary: no}", "not stationary"),
        ("nodes:", "away_timeout: 600\nnodes:", "away_timeout"),
        ("{name: Two,", "{name: Two, flors: [a],", "Did you mean 'floors'"),
        ("[ground]", "[cellar]", "floor 'cellar', which is not listed"),
        ("nodes:", "devices: [{name: '*'}, {id: 'tile:*'}]\nnodes:", "will see none"),
        ("nodes:", "devices: [{name: Keys}]\nnodes:", "'Keys' (no id)"),
        ("nodes:", "devices: [{id: 'irk:abcd', name: Ana}]\nnodes:", "'Ana' (its id is a secret"),
    ],
)
def test_what_is_left_out_is_said(read, caplog, old, new, said):
    assert read(old, new) == read()
    assert said in caplog.text
    assert "abcd" not in caplog.text


def test_a_garden_and_a_cellar_keep_their_places(read):
    floors = """\
  - {id: cellar, bounds: [[0, 0, -3], [8, 6, 0]]}
  - id: around
    bounds: [[-9, -9, -9], [30, 30, 20]]
    rooms: [{name: Patio, points: [[0, 6], [4, 6], [4, 9], [0, 9]]}]
nodes:
  - {name: Boiler, point: [1, 1, -1]}
  - {name: Grill, point: [1, 8, 1], floors: [around]}"""
    site = read("nodes:", floors)
    assert [(floor.id, floor.elevation) for floor in site.floors] == [("cellar", -3), ("ground", 0)]
    assert [(a.z, a.floor) for a in site.anchors[:2]] == [(2, "cellar"), (1, "ground")]
    assert (site.zones[-1].id, site.zones[-1].floor) == ("patio", "ground")


@pytest.mark.parametrize(("z", "expected"), [(", 3.5", 0.5), (", 0.5", 0.5), ("", None)])
def test_a_height_upstairs_may_be_absolute_relative_or_missing(read, z, expected):
    upper = "  - {id: up, bounds: [[0, 0, 3], [8, 6, 6]]}\nnodes:\n"
    bed = read("nodes:", f"{upper}  - {{id: bed, point: [1, 1{z}], floors: [up]}}").anchors[0]
    assert (bed.floor, bed.z) == ("up", expected)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("  - {name: Three, point: [1,5, 2,5, 1]}", "node 'Three': its point must be"),
        ("  - {point: [1, 1, 1]}", "entry 3 of nodes needs an id or a name"),
        ("nodes: []", "line 10: 'nodes' is given twice"),
        ("loop: &a [*a]", "nested more than"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)),
            "with its aliases written out",
        ),
        ("password: hunter2: x", "not valid YAML.* line 10"),
    ],
)
def test_a_mistake_is_named(read, more, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(more=more)
    assert "hunter2" not in str(refusal.value)
