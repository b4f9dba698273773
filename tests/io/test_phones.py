import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from benchmarks.datasets import mall
from radiofix import convert, track
from radiofix.api.walking import steps
from radiofix.errors import InputError
from radiofix.io import formats
from radiofix.io.files import opened
from radiofix.io.phones import trace
from radiofix.io.phones.sensor_logger import sensor_logger_table
from radiofix.io.phones.trace import trace_table
from radiofix.io.tables.readers import read_delimited
from tests.scenes import site_of

TRACE = b"""#\tstartTime:1600000000000
1600000000000\tTYPE_WAYPOINT\t1.5\t2.5
1600000000020\tTYPE_ACCELEROMETER\t0\t0\t9.8\t3
1600000000040\tTYPE_ACCELEROMETER\t0\t0\t9.9\t3
1600000000030\tTYPE_ROTATION_VECTOR\t0\t0\t0.6\t3
1600000000050\tTYPE_OTHER\tanything
1600000002000\tTYPE_WIFI\t\taa:01\t-50\t2412\t1600000001000
1600000002000\tTYPE_WIFI\t"caf\xe9\t#1\taa:02\t-60\t2412\t1600000002000
1600000002000\tTYPE_WIFI\tstale\taa:03\t-70\t2412\t1599999991000
1600000001500\tTYPE_BEACON\tuuid\t1\t2\t-58\t-86\t18.8\tBB:01\t1600000001500
"""


def format_at(path):
    with opened(path) as file:
        return formats.format_of(file, "readings")


@pytest.mark.parametrize(
    "content", [TRACE, TRACE.replace(b"\n", b"\r\n"), TRACE.split(b"\n", 1)[1]]
)
def test_a_trace_gives_readings_truth_and_imu(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    assert format_at(tmp_path / "a.txt").read is trace.read
    assert trace_table(content, "in/007.txt", "readings").rows() == [
        (1600000001.5, "007", "BB:01", -86, 1600000001.5),
        (1600000002.0, "007", "aa:01", -50, 1600000001.0),
        (1600000002.0, "007", "aa:02", -60, 1600000002.0),
    ]
    assert trace_table(content, "a.txt", "truth").rows() == [(1600000000.0, "a", 1.5, 2.5)]
    assert trace_table(content, "a.txt", "motion")["qw"].to_list() == [None, pytest.approx(0.8)]


def test_other_files_are_no_recordings(tmp_path):
    (table := tmp_path / "a.csv").write_text("# note\ntime\tanchor\trssi\n1\ta\t-50\n")
    assert format_at(table).read is read_delimited
    assert format_at(tmp_path) is formats.FOLDER
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        convert(tmp_path / "absent")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1\tTYPE_WAYPOINT\t1", "y of this TYPE_WAYPOINT is missing"),
        (b"1\tTYPE_WAYPOINT\tnorth\t1", "'north', which is not a number"),
        (b"16000", "not a time, a type and values"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(InputError, match=f"a.txt, line 11: .*{cause}"):
        trace_table(TRACE + line, "a.txt", "truth")


def recording(folder, platform="android", standardised="false"):
    """A flat phone whose top points east, walked for ten seconds."""
    folder.mkdir()
    sign = -1 if (platform, standardised) == ("ios", "false") else 1
    x, y, z, w = Rotation.from_euler("z", 180 if platform == "ios" else -90, degrees=True).as_quat()

    def write(name, header, cells):
        rows = (f"{1600000000 * 10**9 + i * 20_000_000},{cells(i / 50)}\n" for i in range(500))
        (folder / f"{name}.csv").write_text(f"time,{header}\n{''.join(rows)}")

    write("Accelerometer", "z,y,x", lambda t: f"{sign * 3 * np.sin(4 * np.pi * t)},0,0")
    write("Gravity", "z,y,x", lambda t: f"{sign * 9.8},0,0")
    write("Orientation", "qz,qw,qy,qx", lambda t: f"{z},{w},{y},{x}")
    (folder / "Gyroscope.csv").write_text("")
    (folder / "Metadata.csv").write_text(f"platform,standardisation\n{platform},{standardised}")
    return folder


@pytest.mark.parametrize("phone", [("android", "false"), ("ios", "false")])
def test_sensor_logger_gives_the_same_walk_on_each_platform(tmp_path, phone):
    folder = recording(tmp_path / "walk", *phone)
    for source in (folder, shutil.make_archive(folder, "zip", tmp_path, "walk")):
        assert sensor_logger_table(Path(source), "motion").row(0)[:5] == (
            1600000000,
            "walk",
            0,
            0,
            9.8,
        )
        found = steps(source)
        assert len(found) == pytest.approx(20, abs=1)
        assert_allclose(found["dx"], found["length"], atol=1e-3)


def test_sensor_logger_gives_readings(tmp_path):
    folder = recording(tmp_path / "walk")
    with pytest.raises(InputError, match="no readings"):
        sensor_logger_table(folder, "readings")
    (folder / "WiFi.csv").write_text('time,ssid,bssid,level\n2000000000,"a,b",aa:01,-50\n')
    (folder / "Bluetooth.csv").write_text("time,rssi,id\n1000000000,-70,007\n3000000000,,007\n")
    expected = [(1, "walk", "007", -70), (2, "walk", "aa:01", -50)]
    assert sensor_logger_table(folder, "readings").rows() == expected


def test_sensor_logger_mistakes_are_named(tmp_path, monkeypatch):
    folder = recording(tmp_path / "walk")
    (folder / "Gravity.csv").write_text("time,z,y,x\n1,up,0,0\n")
    with pytest.raises(InputError, match=r"Gravity.csv, line 2: z is 'up'"):
        steps(folder)
    (folder / "Gravity.csv").unlink()
    with pytest.raises(InputError, match="no acceleration with gravity"):
        steps(folder)
    monkeypatch.setattr("radiofix.io.phones.exports.LARGEST_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        steps(shutil.make_archive(folder, "zip", folder))


def test_a_standardised_iphones_quaternions_are_not_trusted(tmp_path, caplog):
    folder = recording(tmp_path / "walk", "ios", "true")
    assert steps(folder)["dx"].is_null().all()
    assert "standardised orientation is not used" in caplog.text
    still = pl.read_csv(folder / "Gravity.csv")
    still.with_columns(z=0).write_csv(folder / "Gyroscope.csv")
    still.with_columns(x=-20, z=-40).write_csv(folder / "Magnetometer.csv")
    found = steps(folder)
    assert_allclose(found["dx"], found["length"], atol=0.01)


@pytest.mark.parametrize("name", ["wifi.csv", "Bluetooth.csv", "bluetooth-hall.csv"])
def test_a_folder_of_ordinary_tables_is_no_export(tmp_path, name):
    (tmp_path / name).write_text("time,device,anchor,rssi\n1,tag,a,-50\n")
    (tmp_path / "more.csv").write_text("time,device,anchor,rssi\n2,tag,b,-60\n")
    assert convert(tmp_path).rows() == [(1, "tag", "a", -50), (2, "tag", "b", -60)]


def beacon_files(folder):
    folder.mkdir(exist_ok=True)
    for name in "ab":
        rows = "".join(f"{1600000000 + i}000000000,{i},-60,{name}\n" for i in range(3))
        (folder / f"bluetooth-{name}.csv").write_text(f"time,seconds_elapsed,rssi,id\n{rows}")
    return folder


def test_a_file_for_each_beacon_is_read_however_it_is_given(tmp_path):
    (tmp_path / "walks").mkdir()
    folder = beacon_files(tmp_path / "walks/anna")
    archive = shutil.make_archive(tmp_path / "anna", "zip", folder)
    expected = [(1600000000 + i, "anna", name, -60) for i in range(3) for name in "ab"]
    for source in (folder, folder.parent, archive, sorted(folder.iterdir())):
        assert convert(source).rows() == expected
    assert len(track(folder, site=site_of()))  # It has no motion, and needs none.


def test_a_json_export_reads_as_its_csv_files_do(tmp_path):
    folder = beacon_files(recording(tmp_path / "walk", "ios"))
    entries = [
        {"sensor": file.stem, "seconds_elapsed": "0"} | row
        for file in sorted(folder.iterdir())
        if file.stat().st_size
        for row in pl.read_csv(file, infer_schema=False).to_dicts()
    ]
    (path := tmp_path / "walk.json").write_text(json.dumps(entries, indent=1))
    assert convert(path).equals(convert(folder))
    assert steps(path).equals(steps(folder))
    assert track(path, site=site_of()).equals(track(folder, site=site_of()))


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ",")])
@pytest.mark.parametrize("name", ["Accelerometer.csv", "Raw Data.csv"])
def test_phyphox_gives_steps_and_no_readings(tmp_path, name, separator, mark):
    def write(file, text):
        (folder / file).write_text(text.replace(",", separator).replace(".", mark))

    (folder := tmp_path / "walk").joinpath("meta").mkdir(parents=True)
    header = ",".join(['"Time (s)"', *(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz")])
    rows = (f"{t:E},0,0,{9.8 + 3 * np.sin(4 * np.pi * t):E}" for t in np.arange(500) / 50)
    write(name, "\n".join([header, *rows]))
    events = "START,0.0,1.6E9\nPAUSE,5.0,1600000005\nSTART,5.0,1600000105\n"
    write("meta/time.csv", f'"event","experiment time","system time"\n{events}')
    for source in (folder, shutil.make_archive(folder, "zip", folder)):
        times = steps(source)["time"] - 1.6e9
        assert len(times) == pytest.approx(19, abs=2)
        assert (times.is_between(0, 5) | times.is_between(105, 110)).all()
        assert times.max() > 105
        with pytest.raises(InputError, match="a phyphox export, which has motion but no signal"):
            convert(source)


@pytest.mark.parametrize("floor", mall.FLOORS)
def test_a_real_trace_has_steps_with_headings(needs_data, floor):
    needs_data("mall")
    found = steps(mall.fold(floor, 0)[1][:3])
    assert len(found) > 10
    assert not found["dx"].has_nulls()
    assert mall.site(floor, shops=True).floors[0].obstacles
