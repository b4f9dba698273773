"""Tables as people save them."""

import gzip
import io
import zipfile
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from radiofix import InputError
from radiofix.io.readings import UnknownAnchors, read_readings
from radiofix.io.tables.table import escape, unescape
from radiofix.io.tables.times import ReadOptions

CLEAN = "time,device,anchor,rssi\n1.5,007,door,-60\n2.5,007,000000000101,-71.5\n"
NOON = 1711886400  # 2024-03-31 12:00 UTC


@pytest.fixture
def read(tmp_path):
    def read(content, anchor_ids=None, **options):
        path = tmp_path / "walk.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        r = read_readings(
            path, ReadOptions(**options), anchor_ids and UnknownAnchors(anchor_ids)
        ).readings
        devices = np.repeat(np.array(r.device_ids)[r.device], np.diff(r.starts))
        return list(zip(r.time, devices, np.array(r.anchor_ids)[r.anchor], r.rssi, strict=True))

    return read


def at_times(*times):
    return "time;device;anchor;rssi\n" + "".join(f"{time};d;a;-60\n" for time in times)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-16"),
        ("Caf\u00e9 \u20ac\n" + CLEAN).encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
        pl.read_csv(CLEAN.encode(), infer_schema=False).write_ndjson(),
        pl.read_csv(CLEAN.encode(), schema_overrides={"device": pl.String}).write_json(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n2.5", "\ntime,device,anchor,rssi\n2.5"),
        CLEAN + "3.5,00",
        CLEAN + "Total,,,-131.5\n",
        CLEAN.replace("rssi\n", "rssi\ns,,,dBm\n"),
        f"```\n{CLEAN}```\n",
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("-", "\u2212").replace("60", "60 dBm"),
        "Survey of time and anchor rssi\n\nMarch,,,\n" + CLEAN,
        CLEAN.replace("time,device,anchor,rssi", '"Timestamp",MAC,Sensor ID,RSSI (dBm)'),
        "rssi,anchor,note,device,time (ms)\n-71.5,000000000101,,007,2500\n-60,door,x,007,1500",
    ],
)
def test_a_resaved_file_reads_like_the_clean_one(read, content):
    assert read(content) == [(1.5, "007", "door", -60), (2.5, "007", "000000000101", -71.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "walk.csv is empty"),
        ("time,device,anchor,rssi\n", "no readings"),
        ("time,device,anchor,level\n1,d,a,-60\n", "line 1: no column 'rssi' among .*'level'"),
        ("ts,epoch,anchor,rssi\n1,1,a,-60\n", "'ts' and 'epoch' could each be 'time'"),
        ("Title\n" + CLEAN + "\n3,d,a,weak\n", "walk.csv, line 6: rssi is 'weak'"),
        (CLEAN + ",d,a,-60\n", "line 4: time is empty"),
        (CLEAN + "3,d, ,-60\n", "line 4: anchor is empty"),
        (CLEAN + "3,d,a,-60,5\n", "line 4: more cells"),
        (CLEAN + '3,"d,a,-60\n4,d,a,-60\n', "line 4: a quotation mark"),
        (CLEAN.encode() + b"\0", "not text"),
        (at_times(*["1.71189E+09"] * 9), "a spreadsheet has rounded it"),
        ("1.5,tag,door,-60\n", "no header.*'anchor'.*--column anchor="),
        (
            '{"time": 1, "anchor": "a", "rssi": -60}\n{"time": 2, "anch\n',
            "line 2: this is not JSON",
        ),
        ('{"time": ' + "[" * 9999, "nested more than 32"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (gzip.compress(b" " * 40_000_000), "unpacks to over 32 MiB"),
        (b"PK\x03\x04 cut short", "no xlsx workbook"),
        (CLEAN.replace("-", ""), "line 2: rssi is '60.*minus sign"),
        ('time,anchor,rssi\n"1,234",a,-60\n', "decimals or thousands"),
        (at_times("1.234", "1,5"), "one decimal mark"),
        (at_times("01/02/2024 10:00:00"), "line 2: .*--date-order"),
        (at_times("2024-03-31 12:00:00", "yesterday"), "line 3: time is 'yesterday'"),
        (at_times("12:00:00"), "no date"),
        (
            "time,anchor,rssi\n" + "".join(f"2024-03-31 12:0{i // 4},a,-6{i}\n" for i in range(8)),
            "the times have no seconds",
        ),
        (CLEAN + "3.5,00\n", "line 4: anchor is empty"),
        (at_times(*range(0, 45_000, 450)), "every 450 s.*--time-unit"),
        (at_times(45382.5, 45382.50001), "spreadsheet's days"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "spelling",
    [
        *(NOON * 10**digits for digits in (0, 3, 6, 9)),
        "2024-03-31T12:00:00Z",
        "2024-03-31 13:00:00.000+01:00",
        "2024-03-31 14:00:00",
        "2024/3/31 14:00",
        "31.03.2024 14:00:00,0",
        "31/03/24 14:00:00",
        "3/31/2024 2:00:00 PM",
        "Sun, 31 Mar 2024 12:00:00 GMT",
        "March 31, 2024 7:00 am -0500",
        "Sun Mar 31 14:00:00 2024",
        "Sun Mar 31 12:00:00 UTC 2024",
        "Sun Mar 31 13:00:00 +0100 2024",
    ],
)
def test_one_instant_in_many_spellings(read, spelling):
    assert read(at_times(spelling), timezone="Europe/Amsterdam")[0][0] == NOON


def test_a_spreadsheets_days_are_dates_where_they_make_whole_seconds(read):
    days = (f"{45382.5 + second / 86400:.10f}" for second in (1, 2, 4))
    assert [row[0] - NOON for row in read(at_times(*days))] == [1, 2, 4]
    assert read(at_times(45382.5, 45383.25, 45384.005))[0][0] == 45382.5


def test_a_date_order_is_taken_from_the_column_or_the_option(read):
    assert read(at_times("01/04/2024 12:00", "31/03/2024 12:00"))[1][0] == NOON + 86400
    assert read(at_times("04/01/2024 12:00"), date_order="mdy")[0][0] == NOON + 86400
    with pytest.raises(InputError, match="Try --date-order dmy"):
        read(at_times("31/03/2024 12:00"), date_order="mdy")


def test_a_date_and_a_time_in_two_columns(read):
    expected = [(NOON + 0.25, "walk", "a", -60)]
    assert read("Date;Time;anchor;rssi\n31.03.2024;12:00:00,25;a;-60\n") == expected
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "Time", "Anchor", "RSSI"])
        sheet.write_row(1, 0, [date(2024, 3, 31), time(12, 0, 0, 250_000), "a", -60])
    assert read(content.getvalue()) == expected
    typed = {"date": [date(2024, 3, 31)], "time": [time(12, 0, 0, 250_000)], "anchor": "a"}
    pl.DataFrame(typed | {"rssi": -60}).write_parquet(content := io.BytesIO())
    assert read(content.getvalue()) == expected


def test_a_pandas_index_is_a_column():
    wide = pd.DataFrame({"a": [-60, -61]}, index=pd.RangeIndex(5, 7, name="time"))
    dated = wide.set_axis(pd.to_datetime([5, 6], unit="s"))
    for frame in (wide, dated, wide.reset_index().set_index("time", drop=False)):
        assert read_readings(frame, ReadOptions()).readings.time.tolist() == [5, 6]


def test_a_rarely_heard_anchor_is_kept_where_zero_means_not_heard(read):
    rows = read("time,a,b,user\n1,-60,0,0\n2,-61,0,0\n3,-62,-80,0\n")
    assert [(anchor, rssi) for _, _, anchor, rssi in rows if anchor != "a"] == [("b", -80)]


def test_stray_files_in_a_folder(tmp_path):
    (tmp_path / "monday.csv").write_text(CLEAN)
    (tmp_path / "tuesday.csv").touch()
    assert len(read_readings(tmp_path, ReadOptions()).readings.time) == 2
    (tmp_path / "notes.txt").write_text("The door sensor was moved.")
    with pytest.raises(InputError, match=r"notes\.txt.*keep it apart"):
        read_readings(tmp_path, ReadOptions())
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        archive.writestr("monday.csv", CLEAN)
    with pytest.raises(InputError, match="Unpack it"):
        read_readings(tmp_path / "days.zip", ReadOptions())


def test_a_local_time_that_occurs_twice_needs_the_order_of_a_log(read):
    def at(*clocks):
        return read(at_times(*(f"2024-10-27 {c}:00" for c in clocks)), timezone="Europe/Amsterdam")

    times = [row[0] for row in at("01:50", "02:30", "02:10", "02:50", "03:30")]
    assert np.diff(times).tolist() == [2400] * 4
    for unclear in (["02:30"], ["02:10", "02:30"], ["02:30", "03:30", "01:50", "02:10"]):
        with pytest.raises(InputError, match="show twice"):
            at(*unclear)


def test_a_named_unit_makes_seconds_and_a_sparse_tag_needs_none(read):
    assert read(at_times(*range(0, 45_000, 450)), time_unit="ms")[1][0] == 0.45
    assert len(read(at_times(*np.cumsum(np.arange(2, 97))))) == 95


def test_impossible_readings_are_set_aside_and_counted(read, caplog):
    impossible = "".join(f"3,d,a,{r}\n" for r in ["NaN", "inf", "-inf", 0, "+42", 127, "", -200])
    assert read(CLEAN + impossible) == read(CLEAN)
    assert "Set aside 8 readings" in caplog.text
    assert "walk.csv, line 4" in caplog.text


def test_without_a_device_column_the_device_is_the_file(read):
    assert read("time,anchor,rssi\n1,a,-60\n") == [(1, "walk", "a", -60)]


def test_addresses_match_in_any_spelling_and_a_stranger_is_named(read, caplog):
    content = "time,device,anchor,rssi\n1,d,aa-bb-cc-00-00-01,-60\n1,d,lobby_2,-60\n"
    assert read(content, ["AA:BB:CC:00:00:01", "lobby-2"]) == [(1, "d", "AA:BB:CC:00:00:01", -60)]
    assert "no anchor 'lobby_2'. Did you mean 'lobby-2'?" in caplog.text
    with pytest.raises(InputError, match="None of its anchors"):
        read(content, ["kitchen"])


@given(st.text("'=+-@1.a", max_size=5))
def test_the_spreadsheet_escape_is_reversible(name):
    assert unescape(escape(name)) == name


def test_formulas_are_escaped_and_numbers_are_not():
    assert list(map(escape, ["=1+1", "-1", "@x", "o'k"])) == ["'=1+1", "-1", "'@x", "o'k"]


def test_letter_case_is_forgiven_in_anchors_and_pointed_out_in_devices(read, caplog):
    rows = read("time,device,anchor,rssi\n1,tag,DOOR,-60\n1,TAG,Door,-60\n", ["door"])
    assert rows == [(1, "TAG", "door", -60), (1, "tag", "door", -60)]
    assert "'TAG' and 'tag' are taken for two devices" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive_each_encoding(read, encoding):
    assert read("time,device,anchor,rssi\n1,Zo\u00eb,caf\u00e9,-60\n".encode(encoding)) == [
        (1, "Zo\u00eb", "caf\u00e9", -60)
    ]


def test_a_file_with_no_header_is_read_by_its_content_or_by_number(read):
    mbd = "1581249601.5,000000000101,e78f135624ce,-87,18.031,-8.465,0.062\n"
    expected = [(1581249601.5, "e78f135624ce", "000000000101", -87)]
    assert read(mbd, ["000000000101"]) == expected
    assert read(mbd, columns={"anchor": "2"}) == expected


def test_a_named_column_wins(read):
    content = "time,mac,Level,rssi\n1,door,-60,3\n"
    assert read(content, columns={"anchor": "MAC", "rssi": "level"}) == [(1, "walk", "door", -60)]


def test_a_workbook_with_notes_a_title_and_real_dates(read):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, "Notes")
        sheet = book.add_worksheet()
        sheet.write(1, 0, "Sniffer log")
        sheet.write_row(3, 0, ["Time", "Device", "Anchor", "RSSI"])
        sheet.write(
            4, 0, datetime(2024, 3, 31, 12, 0, 0, 250_000), book.add_format({"num_format": "hh:mm"})
        )
        sheet.write_row(4, 1, ["007", 12, -60.5])
    assert read(content.getvalue()) == [(NOON + 0.25, "007", "12", -60.5)]


def test_a_large_file_is_read_in_place_with_the_same_care(read):
    rows = "".join(f"{i}.5,007,door,-60\n" for i in range(250_000))
    with pytest.raises(InputError, match="line 250003: rssi is 'weak'"):
        read(f"Title\ntime,device,anchor,rssi\n{rows}1,d,a,weak\n")
    assert (
        read(f"time,device,anchor,rssi\n{rows}1,z\u00e9,a,-60\n".encode("cp1252"))[-1][1]
        == "z\u00e9"
    )
