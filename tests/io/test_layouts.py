"""Readings in the other shapes that people log them in."""

import json
import logging
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from typer.main import get_command
from typer.testing import CliRunner

import radiofix
from radiofix import InputError
from radiofix.cli.main import app
from tests.scenes import CORNERS, heard, site_of

EPOCH = 1_767_300_000
WIDE = "x,y,hall,door\n1.5,2,-52,-72\n3.5,2,-61,\n5.5,2,-70,-55\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "radiofix")


def saved(text, name="log.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def convert(text, **options):
    return radiofix.convert(saved(text), **options)


def warnings(caplog):
    return " ".join(r.message for r in caplog.records if r.levelno >= logging.WARNING)


def test_a_columns_number_is_not_looked_for_among_the_data():
    log = "".join(f"{EPOCH + i},tag,{i // 3 + 1},-6{i}\n" for i in range(9))
    assert convert(log, columns={"anchor": "3"})["anchor"].to_list() == [*"111222333"]
    anchors = saved("door,pi,0,0\ntill,pi,5,0\nback,1,3,4\n")
    site = radiofix.read_site(anchors, columns={"id": "1", "x": "3", "y": "4"})
    assert [anchor.id for anchor in site.anchors] == ["door", "till", "back"]


@pytest.mark.parametrize("first", ["0,tag,gateway,-50", "0,tag,gateway,0", "0,tag,gateway,"])
def test_a_first_row_is_not_taken_for_a_header(first, caplog):
    log = first + "".join(f"\n{i},tag,gateway,-60" for i in range(1, 20))
    table = convert(log, columns={"anchor": "3"})
    assert len(table) + warnings(caplog).count("1 reading") == 20


def test_rows_above_the_header_and_unnamed_cells_are_not_lost_in_silence(caplog):
    convert("1,tag,door,-60,\ntime,device,anchor,rssi,\n2,tag,door,-61,low battery\n")
    assert "1 row of data above the header, at log.csv, line 1" in warnings(caplog)
    assert "'column 5'" in caplog.text
    with pytest.raises(InputError, match="line 2: more cells"):
        convert("time,anchor,rssi\n2,door,-61,,-70\n")
    with pytest.raises(InputError, match="line 2: a quotation mark is not closed"):
        convert('time,anchor,rssi,ssid\n1,a,-60,"Shop\n2,a,-61,\n3,a,-62,TV 32"\n')


@pytest.mark.parametrize(
    "text",
    [
        "Survey report,,,\n,,,\n" + WIDE,
        "Survey of the shop, first floor\nTime,10:00\nTx power,-59\n\n" + WIDE,
        "Place,,Levels,\n" + WIDE,
        "Firmware,1.5,Phone,Pixel\n" + WIDE,
        "Survey report\n" + WIDE.replace(",", ";").replace(".", ","),
        WIDE.replace("door\n", "door\nm,m,dBm,dBm\n"),
        WIDE.replace("door\n", "door\n(cm),(cm),,\n").replace(".5,2", "50,200"),
        WIDE + "Average,2,-61,-63.5\n",
        f"```csv\n{WIDE}```\n",
        WIDE.replace("-61,", "-61,#DIV/0!"),
        re.sub(r"-(\d+)", r"(\1)", WIDE),
        re.sub(r"-(\d+)", r"\1-", WIDE),
        WIDE.replace("-52", "\uff0d\uff15\uff12"),
    ],
)
def test_a_resaved_wide_table_reads_like_the_clean_one(text):
    assert_frame_equal(convert(text), convert(WIDE))


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("date", "%Y-%m-%d %H:%M:%S"),
        ("created_at", "%Y-%m-%dT%H:%M:%S.000Z"),
        ("Zeit", "%d.%m.%Y %H:%M:%S"),
        ("logged", "%a %b %d %H:%M:%S %Y"),
        ("created_at", None),
    ],
)
def test_a_wide_tables_time_is_found_by_its_values(name, spelling):
    times = [datetime(2026, 1, 21, 20, 40, second, tzinfo=UTC) for second in (1, 3)]
    cells = [time.strftime(spelling) if spelling else int(time.timestamp()) for time in times]
    table = convert(f"{name},door\n{cells[0]},-60\n{cells[1]},-61\n")
    assert table["time"].to_list() == (times if spelling else cells)
    assert set(table["device"]) == {"log"}


def test_levels_that_end_like_the_anchors_numbers_are_no_header():
    assert len(convert("1,2,3\n-61,-72,-83\n-50,-60,-70\n1,2,3\n")) == 6


def test_a_time_that_is_not_used_is_named(caplog):
    convert("date,door\n2026-01-21,-60\n2026-01-21,-61\n")
    assert "left out 1 column of no use here: 'date'" in caplog.text
    convert("ts,door\n1,-60\n3,-61\n2,-62\n")
    assert "'ts' is in no order" in warnings(caplog)
    minutes = convert("made,door\n" + "".join(f"2026-01-21 10:0{i // 3},-60\n" for i in range(6)))
    assert minutes["device"].n_unique() == 6
    assert "'made' has no seconds" in warnings(caplog)
    with pytest.raises(InputError, match="'made' and 'sent' could each be 'time'"):
        convert("made,sent,door\n2026-01-21 10:00:01,2026-01-21 10:00:02,-60\n")


@pytest.mark.parametrize(
    ("header", "anchors"),
    [
        ("hall,hall_mean,Hall Min", {"hall"}),
        ("hall,mean,min_rssi", {"hall"}),
        ("hallMin,hallAvg,doorAvg", {"hallAvg", "doorAvg"}),
        ("hall,max_bedroom,RSSI max", {"hall", "max_bedroom"}),
    ],
)
def test_statistics_are_no_anchors(header, anchors, caplog):
    assert set(convert(f"time,{header}\n1,-60,-61,-62\n")["anchor"]) == anchors
    assert all(repr(name) in warnings(caplog) for name in set(header.split(",")) - anchors)


def test_the_site_tells_which_columns_are_its_anchors(caplog):
    site = site_of({"max": (0, 0), "1": (5, 0), "2": (0, 5)})
    assert set(convert("time,max,1,2\n1,-60,-61,62\n", site=site)["anchor"]) == {"max", "1"}
    assert "'2'" in warnings(caplog)
    assert set(convert("time,rssi_1,rssi_2\n1,-60,-61\n", site=site)["anchor"]) == {"1", "2"}


@pytest.mark.parametrize("filler", [-95, -100, -105, -110, None])
def test_a_lowest_level_that_fills_the_table_is_not_heard(filler, caplog):
    levels = np.random.default_rng(0).normal(-78, 9, (200, 8)).round()
    is_heard = levels > (-92 if filler else -200)
    table = radiofix.convert(pl.DataFrame(np.where(is_heard, levels, filler or 0)))
    assert sorted(table["rssi"]) == sorted(levels[is_heard])
    assert (f"lowest level, {filler}," in warnings(caplog)) == bool(filler)


@pytest.mark.parametrize(
    ("header", "cells"), [("x", "note"), ("x", "3"), ("x,y", ","), ("y,floor", "1,1")]
)
def test_only_a_survey_may_have_times_without_seconds(header, cells):
    rows = [f"2026-01-15 10:0{i // 4},door,-6{i}" for i in range(8)]
    with pytest.raises(InputError, match="no seconds"):
        convert(f"time,anchor,rssi,{header}\n" + "".join(f"{row},{cells}\n" for row in rows))
    with pytest.raises(InputError, match="no seconds"):
        convert("time,note,door\n" + "\n".join(rows))
    assert len(convert("time,anchor,rssi,x,y\n" + "".join(f"{row},1,2\n" for row in rows))) == 8


@pytest.mark.parametrize(
    "odd",
    [
        *(f"blue{space}phone" for space in "\xa0\u202f\u2009\u3000\t"),
        *(f"blue {hidden}phone{hidden}" for hidden in " \u200b\u200d\u200e\u2060\ufeff\xad"),
        "\x1b[32mblue phone\x1b[0m",
        "\uff42lue phone",
    ],
    ids=ascii,
)
def test_what_cannot_be_seen_does_not_make_another_id(odd):
    walks = [heard(range(i, i + 3), (3, 5), device=d) for i, d in ((0, "blue phone"), (3, odd))]
    rows = pl.concat(walks).with_columns(pl.col("anchor").replace("a", "blue phone"))
    site = site_of({odd if name == "a" else name: xy for name, xy in CORNERS.items()})
    track = radiofix.track(rows, site=site, method="centroid")
    assert set(track["device"]) == {"blue phone"}
    assert_frame_equal(track, radiofix.track(pl.concat(walks), site=site_of(), method="centroid"))
    assert radiofix.score(track, truth=walks[1]).rows == 3


def test_a_floor_that_pandas_saved_is_the_same_floor():
    assert convert("x,y,floor,door\n1,2,1.0,-60\n3,4,1,-61\n")["floor"].to_list() == ["1", "1"]


@pytest.mark.parametrize("pattern", ["{}.csv", "{}_2024-03-01.csv", "{}/monday.csv"])
@pytest.mark.parametrize("has_header", [True, False])
def test_a_file_with_no_anchor_column_is_the_sniffer_of_its_name(pattern, has_header, caplog):
    rows = heard(EPOCH + np.arange(5), (3, 5), noise=2).drop("x", "y")
    for (anchor,), own in rows.partition_by("anchor", as_dict=True, include_key=False).items():
        text = own.rename({"device": "src"}).write_csv(include_header=has_header)
        saved(text, "logs/" + pattern.format(anchor))
    options = {"site": site_of(), "method": "centroid"}
    assert_frame_equal(radiofix.track("logs", **options), radiofix.track(rows, **options))
    assert not warnings(caplog)
    if has_header:
        assert_frame_equal(radiofix.convert("logs"), radiofix.convert(rows))


def test_an_anchor_column_of_another_name_is_not_passed_over():
    with pytest.raises(InputError, match=r"'mac' seems to hold anchors.*--column anchor=mac"):
        convert("time,mac,rssi\n1,a,-60\n", site=site_of())
    with pytest.raises(InputError, match="--column anchor=station"):
        convert(heard(range(5), (3, 5)).drop("x", "y").rename({"anchor": "station"}).write_csv())
    with pytest.raises(InputError, match=r"no column 'anchor'.*--column anchor=NAME"):
        convert("time,x,y,mac,rssi\n1,0,0,a,-60\n")


@pytest.mark.parametrize("order", [["row"], ["bssid", "row"]])
def test_a_long_survey_with_no_time_is_read_as_scans(order):
    scans = pl.DataFrame({"x": [0, 0, 4], "y": 1, "a": [-50, -51, -70], "b": [-70, -71, None]})
    long = scans.with_row_index("row").unpivot(["a", "b"], index=["row", "x", "y"])
    long = long.rename({"variable": "bssid", "value": "rssi"}).drop_nulls().sort(order)
    assert_frame_equal(radiofix.convert(long.drop("row")), radiofix.convert(scans))
    model = radiofix.calibrate(long.drop("row"), method="knn")
    track = radiofix.track(long.rename({"row": "scan"}), model=model)
    assert_frame_equal(track, radiofix.track(scans, model=model))
    with pytest.raises(InputError, match=r"no column 'time'.*'scan'"):
        radiofix.track(long, model=model)


@pytest.mark.parametrize(
    "levels",
    [
        lambda heard: {"aps": [{"bssid": name, "rssi": rssi} for name, rssi in heard.items()]},
        lambda heard: {"rssi": heard},
        lambda heard: {"hall": float("nan"), "door": float("nan")} | heard,
    ],
)
@pytest.mark.parametrize("timed", [True, False])
def test_json_lines_may_be_nested(levels, timed):
    scans = [{"hall": -50, "door": -70}, {"door": -60}, {}]
    starts = [({"time": i} if timed else {}) | {"x": i, "y": 0} for i in range(3)]
    lines = (json.dumps(start | levels(scan)) for start, scan in zip(starts, scans, strict=True))
    flat = pl.DataFrame([start | scan for start, scan in zip(starts, scans, strict=True)])
    found, expected = convert("\n".join(lines)), radiofix.convert(flat)
    assert_frame_equal(found.drop("device"), expected.drop("device"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,RSSI A,RSSI B\n0,0,51,70\n4,0,68,52\n", "'RSSI A', 'RSSI B' .* minus sign"),
        ('{"time": 1, "macs": ["a"], "levels": [-60]}\n', "nested list in 'macs', 'levels'"),
        ('# log\n{"time": 1, "anchor": "a", "rssi": -60}\n', "line 1: this is not JSON"),
        ("-60,-70,100,-80\n100,-71,-65,-81\n", "no header.*names the anchors"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        convert(text)


def test_a_workbooks_other_sheets_are_named_and_two_of_scans_are_refused(caplog):
    def read(*names):
        with xlsxwriter.Workbook("book.xlsx") as book:
            book.add_worksheet("Notes").write_row(0, 0, ["Surveyed by", "Ana"])
            for sheet in map(book.add_worksheet, names):
                for number, line in enumerate(WIDE.splitlines()):
                    sheet.write_row(number, 0, line.split(","))
        return radiofix.convert("book.xlsx")

    assert_frame_equal(read("Ground"), convert(WIDE))
    assert "read the sheet 'Ground', and left out 'Notes'" in caplog.text
    with pytest.raises(InputError, match=r"2 sheets .*'Ground', 'First'"):
        read("Ground", "First")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %H:%M:%S"])
@pytest.mark.parametrize("part_bytes", [300, 1000, 2500, 6000])
def test_the_repeated_autumn_hour_may_span_the_parts_of_a_log(monkeypatch, spelling, part_bytes):
    monkeypatch.setattr("radiofix.io.files.HEAD_BYTES", 200)
    monkeypatch.setattr("radiofix.io.files.PART_BYTES", part_bytes)
    start = datetime(2024, 11, 3, 4, 0, 1, tzinfo=UTC)
    times = [start + timedelta(seconds=50 * i) for i in range(300)] + [start + timedelta(days=20)]
    site = site_of(timezone="America/New_York")
    local = pl.Series(times).dt.convert_time_zone(site.timezone).dt.strftime(spelling)
    rows = pl.DataFrame({"time": local, "anchor": "a", "rssi": -60})
    assert convert(rows.write_csv(), site=site)["time"].to_list() == times
    with pytest.raises(InputError, match="show twice"):
        convert(rows.sort("time").write_csv(), site=site)


def test_an_anchor_with_readings_of_its_own_is_not_suggested(caplog):
    site = site_of({"gw12": (0, 0), "gw13": (9, 0), "lobby": (0, 9)})
    rows = pl.DataFrame({"time": 1, "anchor": ["gw12", "gw13", "gw16", "loby"], "rssi": -60})
    radiofix.track(rows, site=site, method="centroid")
    assert re.findall("Did you mean '(.*?)'", caplog.text) == ["lobby"]


def test_a_picture_is_not_to_be_saved_as_csv():
    with pytest.raises(InputError, match=r"is a picture.*\[\[floors\]\]"):
        radiofix.convert(saved("\x89PNG\0", "plan.png"))


FAULTY = [
    "when,east,north\n1,2,3\n",
    "1,2,3,4,5,6,7\n",
    "ts,epoch,x,y,ax,ay,az\n1,1,2,3,0,0,9\n",
    "time,x,y,length\n01/02/2024 10:00:01,2,3,1\n",
    "time,x,y,length\n1e18,2,3,1\n1e25,2,3,1\n1e25,2,3,1\n",
]


@pytest.mark.parametrize(
    "line",
    [
        "plot bad.csv -o out.png",
        "plot track.csv --truth bad.csv -o out.png",
        "plot track.csv --site bad.csv -o out.png",
        "visits bad.csv --site site.toml",
        "report bad.csv --site site.toml -o out.html",
        "score bad.csv --truth track.csv",
        "steps bad.csv",
        "convert bad.csv -o out.txt",
    ],
)
def test_advice_names_only_options_that_reach_the_table(line, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    saved("time,x,y\n1,2,3\n", "track.csv")
    zone = "[[zones]]\nid = 'hall'\noutline = [[0, 0], [9, 0], [9, 9]]\n"
    saved("[[anchors]]\nid = 'a'\nx = 0\ny = 0\n" + zone, "site.toml")
    command = get_command(app).commands[line.split()[0]]
    reaches = "--truth bad" in line or line.startswith("steps")
    options = {name for option in command.params for name in option.opts if reaches}
    for text in FAULTY:
        saved(text, "bad.csv")
        failure = CliRunner().invoke(app, line).exception
        assert set(re.findall(r"--[a-z-]+", str(failure))) <= options
        assert isinstance(failure, InputError)


def test_plot_and_steps_take_the_names_that_they_advise():
    track = pl.DataFrame({"time": [1, 2], "x": [2, 4], "y": 3})
    assert radiofix.plot(track, truth=track.rename({"x": "east"}), columns={"x": "east"}).axes
    steps = pl.DataFrame({"when": [1, 2], "length": 0.7})
    assert radiofix.steps(steps, columns={"time": "when"})["time"].to_list() == [1, 2]
