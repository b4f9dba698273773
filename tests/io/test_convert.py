import json
import os

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from radiofix import InputError, read_site
from tests.scenes import heard, site_of

CONFIG = """
mqtt: {host: broker, password: hunter2}
gps: {rotation: 30}
floors:
  - name: First Floor
    bounds: [[0, 0, 3], [8, 6, 6]]
    rooms: [{name: Hall, points: [[0, 0], [3, 0], [3, 6], [0, 0]]}]
  - id: ground
    bounds: [[0, 0, 0], [8, 6, 3]]
    rooms:
      - {name: Living Room, points: [[0, 0], [5, 0], [5, 6], [0, 6]]}
      - {name: Hall, points: [[5, 0], [8, 0], [8, 6]]}
nodes:
  - {name: Living Room, point: [0.2, 0.3, 1.1], floors: [ground]}
  - {id: 007, point: [7, 5, 4.5], floors: [ground, first_floor]}
  - {name: Spare, point: [1, 1, 1], enabled: false}
devices: [{id: "phone:*"}, {id: "irk:00112233"}, {id: "tile:1", name: Keys}]
"""


def feature(shape, coordinates, **properties):
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def square(x, y, side, unit=1.0, origin=(0, 0)):
    ring = np.array([(x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)])
    return [(ring * unit + origin).tolist()]


def test_an_espresense_config_is_a_site_without_its_secrets(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    radiofix.convert(tmp_path / "config.yaml", output=tmp_path / "site.toml")
    site, text = read_site(tmp_path / "site.toml"), (tmp_path / "site.toml").read_text()
    assert site == read_site(tmp_path / "config.yaml")
    assert [(f.id, f.elevation) for f in site.floors] == [("ground", 0), ("first_floor", 3)]
    assert [(a.id, a.z, a.floor) for a in site.anchors] == [
        ("living_room", 1.1, "ground"),
        ("007", 1.5, "first_floor"),
    ]
    assert {zone.id for zone in site.zones} == {"living_room", "ground_hall", "first_floor_hall"}
    assert (site.north, [device.name for device in site.devices]) == (330, ["Keys"])
    assert "hunter2" not in text
    assert "irk" not in text
    with pytest.raises(InputError, match="never replaced"):
        radiofix.convert(tmp_path / "config.yaml", output=tmp_path / "site.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: &x [*x]", "aliases"),
        ("[" * 999, "nested"),
        ("floors: [{id: a}]", "no 'bounds'"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_site(tmp_path / "config.yaml")


@pytest.mark.parametrize("place", [{}, {"unit": np.array([2, 1]) / 111_319.49, "origin": (4, 60)}])
def test_a_geojson_plan_in_metres_or_degrees_joins_a_table_of_anchors(tmp_path, place):
    features = [
        feature("Polygon", square(2, 2, 3, **place), name="Bakery"),
        feature("Polygon", square(0, 0, 20, **place)),
        feature("Polygon", square(10, 10, 5, **place), name="Queue", kind="zone"),
        feature("LineString", square(6, 0, 4, **place)[0][:2]),
    ]
    (tmp_path / "plan.geojson").write_text(json.dumps({"features": features}))
    (tmp_path / "anchors.csv").write_text("door,1,1\ntill,19,19\n")
    site = radiofix.convert([tmp_path / "plan.geojson", tmp_path / "anchors.csv"])
    (floor,) = site.floors
    assert np.ptp(floor.outline, axis=0) == pytest.approx((20, 20), abs=0.01)
    assert np.array(floor.obstacles) == pytest.approx(np.array(square(2, 2, 3))[:, :4], abs=0.01)
    assert np.array(floor.walls) == pytest.approx(np.array([[(6, 0), (10, 0)]]), abs=0.01)
    assert [part.id for part in (*site.zones, *site.anchors)] == ["Bakery", "Queue", "door", "till"]


def test_a_folder_and_standard_input_read_like_one_file(command, tmp_path):
    rows = heard(range(5), (3, 5)).drop("x", "y")
    (tmp_path / "logs/late").mkdir(parents=True)
    rows.head(9).write_parquet(tmp_path / "logs/a.parquet")
    rows.slice(9).write_ndjson(tmp_path / "logs/late/b.jsonl")
    (tmp_path / "logs/README.md").write_text("notes")
    assert_frame_equal(radiofix.convert(tmp_path / "logs"), rows)
    assert command("convert", "-", input=rows.write_csv(separator=";")).stdout == rows.write_csv()
    with pytest.raises(InputError, match="input folder"):
        radiofix.convert(tmp_path / "logs", output=tmp_path / "logs/a.parquet")


def test_pseudonyms_are_keyed_stable_and_keep_only_the_flag(monkeypatch, tmp_path):
    names = ["02:00:00:00:00:01", "00:11:22:33:44:55", "Ana"]
    rows = pl.concat(heard(range(5), (2 + i, 5), device=name) for i, name in enumerate(names))
    monkeypatch.delenv("RADIOFIX_KEY", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    table = radiofix.convert(rows, pseudonymize=True)
    flags = dict(table.sort("x").select("device", "randomised").unique(maintain_order=True).rows())
    assert list(flags.values()) == [True, False, None]
    assert not set(flags) & set(names)
    assert os.stat(next(tmp_path.rglob("key"))).st_mode & 0o077 == 0  # noqa: PTH116

    respelled = rows.with_columns(pl.col("device").str.replace_all(":", "-"))
    track = radiofix.track(respelled, site=site_of(), method="centroid", pseudonymize=True)
    assert track["device"].unique(maintain_order=True).to_list() == sorted(flags)
    monkeypatch.setenv("RADIOFIX_KEY", "another key, long enough")
    assert not set(radiofix.convert(rows, pseudonymize=True)["device"]) & set(flags)


def test_the_offices_own_files_are_tracked_as_they_are(needs_data):
    from benchmarks.datasets import office

    walk = needs_data("tetam") / "trk/straight_01_all_sensors.mbd"
    track = radiofix.track(walk, site=office.site())
    columns = {"time": "1", "device": "3", "x": "5", "y": "6"}
    assert radiofix.score(track, truth=walk, columns=columns).mean < 2.5
