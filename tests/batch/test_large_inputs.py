"""What is too large for memory, played out small: each limit is shrunk a thousandfold."""

import gzip
import io
import pickle
import sys
import tempfile
import tracemalloc
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import radiofix
from radiofix import InputError
from radiofix.io.readings import UnknownAnchors, read_readings
from radiofix.io.tables.times import ReadOptions
from tests.io import capture_writer as w
from tests.scenes import CORNERS, as_readings, heard, points, site_of

SMALL = {
    "batch.spill.ROWS_IN_MEMORY": 0,
    "batch.recording.RUN_ROWS": 3000,
    "batch.recording.BLOCK_ROWS": 170,
    "io.files.HEAD_BYTES": 3000,
    "io.files.PART_BYTES": 30_000,
    "io.tables.readers.PART_ROWS": 1100,
    "tracker.replay.WINDOW_READINGS": 5000,
    "tracker.replay.BUNDLE_ENTRIES": 2000,
    "io.positions._ROWS_AT_ONCE": 900,
    "io.output._ROWS_A_CSV_WRITE": 500,
    "io.output._ROWS_A_PARQUET_PART": 500,
    "batch.tracks.GROUP_ROWS": 500,
    "api.pseudonyms._ROWS_AT_ONCE": 500,
}
PIECES = {"batch.shards.PIECE_S": 700.0}
OPTIONS = [
    {},
    {"live": True},
    {"live": True, "every": "700ms"},
    {"lag": "5s"},
    {"method": "lateration"},
    {"method": "centroid", "smooth": "savgol", "every": "2s"},
    {"method": "gp"},
    {"pseudonymize": True},
]


@contextmanager
def limits(values):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in values.items():
            patch.setattr(f"radiofix.{name}", value)
        yield


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("RADIOFIX_KEY", "sixteen characters")


@pytest.fixture(scope="module")
def pacing():
    """One device that walks to and fro between two zones for an hour, and one that does not."""
    time = np.arange(0.3, 3600, 0.9)
    xy = np.column_stack((5 + 4 * np.sin(time / 40), np.full(len(time), 4)))
    zones = [
        {"id": name, "outline": [(x, 0), (x + 5, 0), (x + 5, 8), (x, 8)]}
        for name, x in (("west", 0), ("east", 5))
    ]
    still = heard(time[:2000], (5, 4), device="undecided", noise=3, seed=1)
    return pl.concat([heard(time, xy, noise=3), still]).drop("x", "y"), site_of(zones=zones)


def same(found, expected):
    assert len(expected)
    assert_frame_equal(found, expected, check_exact=True)


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "B", "AA:00:00:00:00:01", "aa-00-00-00-00-01", "z"]),
        st.integers(0, 12),
        st.sampled_from("ab"),
        st.sampled_from([-50.0, -60.5]),
    ),
    min_size=1,
    max_size=80,
)


@given(ROWS, st.integers(1, 9), st.integers(1, 20), st.integers(1, 7))
def test_the_merge_sort_equals_pythons(rows, part, run, block):
    table = pl.DataFrame(rows, ["device", "time", "anchor", "rssi"], orient="row")
    sizes = {"io.tables.readers.PART_ROWS": part, "batch.recording.RUN_ROWS": run}
    with limits(SMALL | sizes | {"batch.recording.BLOCK_ROWS": block}):
        recording = read_readings(
            table, ReadOptions(time_unit="s"), UnknownAnchors("ab"), align_clocks=False
        )
    found = [
        (name, batch.time[i], "ab"[batch.anchor[i]], batch.rssi[i])
        for batch in recording
        for name, start, end in zip(
            batch.stay_devices, batch.starts, batch.starts[1:], strict=False
        )
        for i in range(start, end)
    ]

    def plain(rows):
        return [("aa" if len(name) > 1 else name, *rest) for name, *rest in rows]

    assert plain(found) == sorted(set(plain(rows)))
    assert len({name for name, *_ in found if len(name) > 1}) <= 1


@pytest.mark.parametrize("rssi", [-60.0, -60.3])
@pytest.mark.parametrize("packet", [None, 4095, 2**40])
def test_readings_come_off_the_disk_unchanged(rssi, packet):
    rows = {"time": [0.1, 7.0], "anchor": ["a", "b"], "rssi": [rssi, -1], "packet": [packet, 1]}
    readings = as_readings(rows)
    back = pickle.loads(pickle.dumps(readings))
    for name in ("time", "anchor", "rssi", "packet", "starts", "device"):
        assert_array_equal(getattr(back, name), getattr(readings, name), strict=True)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_folder_of_mixed_files_gives_the_track_of_one_table(store, tmp_path, options):
    first, second, third, fourth = store.readings.iter_slices(len(store.readings) // 4 + 1)
    first.write_csv(tmp_path / "d.csv")
    second.write_parquet(tmp_path / "c.parquet", row_group_size=700)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(third.write_csv(separator=";").encode()))
    fourth.write_ndjson(tmp_path / "a.jsonl")
    options = options | {"site": store.site, "away_after": "20s"}
    with limits(SMALL):
        found = radiofix.track(tmp_path, **options)
    same(found, radiofix.track(store.readings, **options))


@pytest.mark.parametrize("live", [False, True])
def test_asked_times_and_steps_reach_their_devices_in_any_batch(store, live):
    at = store.truth.sample(500, seed=0).with_columns(pl.col("device").str.to_uppercase())
    steps = (
        store.truth.select("time", "device", dx="x", dy="y")
        .with_columns(pl.col("dx", "dy").diff().over("device"))
        .filter(pl.col("dx").is_not_null(), pl.col("device").str.contains("[258]$"))
    )
    options = {"site": store.site, "at": at, "live": live}
    with limits(SMALL):
        found = radiofix.track(store.readings, motion=steps, **options)
    same(found, radiofix.track(store.readings, motion=steps, **options))
    assert not found.equals(radiofix.track(store.readings, **options))


@pytest.mark.parametrize("offset", [3.0, -1.7e9])
@pytest.mark.parametrize("ids", [True, False])
def test_a_wrong_clock_is_treated_alike_across_batches(store, offset, ids):
    wrong = pl.col("anchor") == store.readings["anchor"].mode()[0]
    rows = store.readings.with_columns(pl.col("time") + 1.7e9 + offset * wrong)
    rows = rows if ids else rows.drop("packet")
    with limits(SMALL):
        found = radiofix.track(rows, site=store.site, method="centroid")
    same(found, radiofix.track(rows, site=store.site, method="centroid"))


@pytest.mark.parametrize("options", OPTIONS[:-1], ids=str)
def test_where_a_long_stay_is_cut_does_not_depend_on_the_batches(pacing, options):
    readings, site = pacing
    with limits(PIECES):
        expected = radiofix.track(readings, site=site, **options)
        with limits(SMALL):
            same(radiofix.track(readings, site=site, **options), expected)


@pytest.mark.parametrize(
    ("options", "within_m"),
    [
        ({"live": True}, 0),
        ({"live": True, "every": "700ms"}, 0),
        ({"live": True, "smooth": "ema"}, 0.001),
        ({"method": "lateration"}, 0),
        ({"method": "lateration", "smooth": "gaussian"}, 0.001),
        ({"method": "gp", "smooth": "gaussian"}, 0.1),
        ({}, 0.05),
    ],
    ids=str,
)
def test_the_cuts_in_a_long_stay_do_not_show(pacing, options, within_m):
    options = options | {"parameters": radiofix.Parameters(rounds=0)}  # Pieces sample otherwise.
    readings, site = pacing
    whole = radiofix.track(readings, site=site, **options)
    with limits(PIECES | SMALL):
        cut = radiofix.track(readings, site=site, **options)
    same(cut.select("time", "device"), whole.select("time", "device"))
    assert np.nanmax(np.abs(points(cut) - points(whole))) <= within_m + 1e-9
    assert within_m > 0.01 or cut["zone"].equals(whole["zone"])


def test_a_track_read_in_parts_gives_the_same_visits_and_report(store, tmp_path):
    track = radiofix.track(store.readings, site=store.site)
    track.sample(fraction=1, shuffle=True, seed=0).write_csv(path := tmp_path / "track.csv")

    def analysed(source):
        devices = ["SHOPPER-003"]
        radiofix.report(source, site=store.site, output=tmp_path / "r.html", devices=devices)
        calls = (radiofix.visits, radiofix.dwell, radiofix.flows, radiofix.occupancy)
        heat = radiofix.heat_map(source, site=store.site)["0"].seconds
        tables = [call(source, site=store.site) for call in calls]
        return (tmp_path / "r.html").read_text(), *tables, pl.DataFrame(heat)

    page, *tables = analysed(track)
    with limits(SMALL):
        found, *others = analysed(path)
    assert found == page
    for table, other in zip(tables, others, strict=True):
        same(other, table)


def test_check_finds_the_same_across_batches(store):
    first, second = store.readings["anchor"].value_counts(sort=True)["anchor"].head(2)
    anchor = pl.col("anchor")
    rows = store.readings.with_columns(
        pl.col("time") + 5 * (anchor == first), anchor.replace(second, "typo")
    )
    with limits(SMALL):
        found = radiofix.check(rows, site=store.site)
    assert found == radiofix.check(rows, site=store.site)
    assert {"clock", "stranger", "silent"} <= {finding.kind for finding in found.findings}


def test_each_fault_is_told_once_with_its_whole_count(pacing, tmp_path, caplog):
    rows = pacing[0].filter(device="tag").drop("device").with_row_index("note")
    faulty = [rows.head(40).with_columns(rssi=42.0), rows.head(30).with_columns(anchor=pl.lit("x"))]
    mixed = pl.concat([rows, rows.head(7), *faulty]).sample(fraction=1, shuffle=True, seed=0)
    mixed.write_csv(tmp_path / "r.csv")
    radiofix.track(tmp_path / "r.csv", site=site_of(), method="centroid")
    expected = sorted(caplog.messages)
    caplog.clear()
    with limits(SMALL):
        radiofix.track(tmp_path / "r.csv", site=site_of(), method="centroid")
    assert sorted(caplog.messages) == expected
    assert len(expected) == 4


def spelled(rows):
    """Times that run from 12 March, whose day could be the month, into 13 March."""
    time = pl.from_epoch(pl.col("time").cast(int) + 1_710_286_000)
    return rows.with_columns(time.dt.strftime("%d/%m/%Y %H:%M:%S"))


FORMS = {
    "title": lambda rows: "Log\n\n" + rows.write_csv(line_terminator="\r\n"),
    "no header": lambda rows: rows.write_csv(include_header=False),
    "lines in cells": lambda rows: rows.with_columns(note=pl.lit('a\n"b"\nc')).write_csv(),
    "day first": lambda rows: spelled(rows).write_csv(),
    "old Macintosh": lambda rows: rows.write_csv(line_terminator="\r"),
    "JSON array": lambda rows: rows.write_json().replace("},", "},\n"),
    "wide": lambda rows: rows.pivot("anchor", index=["time", "device"]).write_csv(),
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_the_same_in_parts(pacing, tmp_path, form, encoding):
    rows = pacing[0].filter(device="tag").with_columns(device=pl.lit("Zoë"))
    (path := tmp_path / "r.csv").write_bytes(FORMS[form](rows).encode(encoding))
    with limits(SMALL):
        found = radiofix.track(path, site=site_of(), method="centroid")
    same(found, radiofix.track(path, site=site_of(), method="centroid"))
    assert set(found["device"]) == {"Zoë"}


def test_dates_that_no_part_can_tell_are_refused(pacing, tmp_path):
    spelled(pacing[0].head(5000)).write_csv(tmp_path / "r.csv")
    with limits(SMALL), pytest.raises(InputError, match=r"line 2: .* --date-order"):
        radiofix.track(tmp_path / "r.csv", site=site_of())


@pytest.mark.parametrize(
    ("row", "message"), [("1,tag,a,loud", "not a number"), ("1,tag,a,-50,5", "more cells")]
)
def test_a_mistake_far_into_a_stream_is_named_by_its_line(pacing, monkeypatch, row, message):
    lines = pacing[0].write_csv().splitlines()
    lines.insert(20_000, row)
    piped = io.BufferedReader(io.BytesIO("\n".join(lines).encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    with limits(SMALL), pytest.raises(InputError, match=f"input, line 20001: .*{message}"):
        radiofix.track("-", site=site_of())


@pytest.mark.parametrize("chunk", [24, 25, 61, 500])
@pytest.mark.parametrize("write", [w.pcap, w.pcapng])
def test_a_capture_reads_the_same_in_chunks_of_any_size(write, chunk):
    frames = [(i, w.frame(i % 5, i)) for i in range(30)]
    content = write(frames, order=">") + (w.pcapng(frames) if write is w.pcapng else b"")
    found, expected = (w.read_captures([("a", content)], None, chunk=n) for n in (chunk, 1 << 20))
    same(found.numbers, expected.numbers)
    assert found.device.names == expected.device.names
    assert_array_equal(found.device.codes, expected.device.codes)


def test_a_folder_of_captures_gives_the_track_of_its_table(store, tmp_path):
    files, devices = w.as_captures(store.readings, dict.fromkeys(store.readings["anchor"], 0.0))
    for name, content in files:
        (tmp_path / name).write_bytes(content)
    options = {"site": store.site, "method": "centroid", "every": "1s", "live": True}
    with limits(SMALL):
        found = radiofix.track(tmp_path, **options)
    found = found.with_columns(pl.col("time") - w.EPOCH_S, pl.col("device").replace(devices))
    expected = radiofix.track(store.readings, **options)
    assert_frame_equal(found.sort("device", "time"), expected, abs_tol=0.01)


@pytest.mark.parametrize("devices", [1, 200])
def test_memory_does_not_grow_with_the_input(tmp_path, devices):
    def peak_bytes(packets):
        rows = heard(np.arange(packets), (3, 5), noise=3).drop("x", "y")
        device = (pl.col("time") * devices // packets).cast(int).cast(str)
        rows.with_columns(device=device).write_parquet(tmp_path / "r.parquet")
        tracemalloc.start()
        radiofix.track(
            tmp_path / "r.parquet",
            site=site_of(),
            method="centroid",
            output=tmp_path / "t.csv",
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    with limits(
        SMALL
        | PIECES
        | {
            "batch.recording.BLOCK_ROWS": 1000,
            "batch.recording.RUN_ROWS": 20_000,
            "batch.recording._SAMPLE": 5000,
            "batch.recording._SAMPLE_EXCERPT": 100,
        }
    ):
        _, small, large = map(peak_bytes, (500, 20_000, 60_000))
    assert large - small < 5 * 40_000 * len(CORNERS)  # A reading in memory takes 28 bytes.


def test_a_full_temporary_folder_is_named(store, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with limits(SMALL), pytest.raises(InputError, match="Set TMPDIR"):
        radiofix.track(store.readings, site=store.site, output=tmp_path / "track.csv")
    assert not list(tmp_path.iterdir())
