"""A file's format is decided once, and a reading is checked alike whichever way it comes."""

import gzip
import json
import os
from collections import Counter

import polars as pl
import pytest

import radiofix
from radiofix import InputError
from radiofix.io import formats
from radiofix.io.messages import OWN_TOPIC, Decoder, Malformed
from radiofix.io.tables.readers import read_frame
from tests.io import capture_writer as w
from tests.io.test_phones import TRACE, beacon_files, recording
from tests.scenes import heard, site_of


def test_each_input_is_identified_once(tmp_path, monkeypatch):
    beacon_files(recording(tmp_path / "walk"))
    rows = heard(1_600_000_000 + pl.arange(0, 9, eager=True), (3, 5)).drop("x", "y")
    rows.write_csv(tmp_path / "log.csv")
    decide, asked = formats.format_of, Counter()

    def counted(file, kind):
        asked[file.path.name] += 1
        return decide(file, kind)

    monkeypatch.setattr(formats, "format_of", counted)
    radiofix.track(tmp_path, site=site_of())
    assert asked == {tmp_path.name: 1, "walk": 1, "log.csv": 1}


def test_a_new_format_takes_a_reader_and_a_line(tmp_path, monkeypatch):
    def read(file, origin):
        rows = [line.split("@") for line in file.whole().decode().split()[1:]]
        return read_frame(pl.DataFrame(rows, ["rssi", "anchor", "time"], orient="row"), origin)

    toy = formats.Format(lambda file: file.content.startswith(b"TOY"), read)
    monkeypatch.setattr(formats, "FORMATS", (toy, *formats.FORMATS))
    (path := tmp_path / "tag.gz").write_bytes(gzip.compress(b"TOY -50@a@1 -60@b@2 7@b@3"))
    assert radiofix.convert(path).rows() == [(1, "tag", "a", -50), (2, "tag", "b", -60)]


def test_a_packed_trace_brings_its_truth_and_motion(tmp_path):
    (tmp_path / "walk.txt.gz").write_bytes(gzip.compress(TRACE))
    heard(range(3), (3, 5)).write_csv(tmp_path / "log.csv")
    radiofix.convert(given := formats.listed(tmp_path))
    for kind in ("truth", "motion"):
        assert list(map(str, formats.bringing(kind, given))) == [str(tmp_path / "walk.txt.gz")]


def test_a_recording_is_no_table_of_another_kind(tmp_path):
    with pytest.raises(InputError, match="walk: Is a directory"):
        radiofix.track(heard(range(3), (3, 5)), site=site_of(), at=recording(tmp_path / "walk"))


def test_any_kind_of_path_is_read(tmp_path):
    heard(range(3), (3, 5)).write_csv(tmp_path / "log.csv")
    assert radiofix.convert(list(os.scandir(tmp_path))).equals(radiofix.convert(tmp_path))


@pytest.mark.parametrize(("rssi", "possible"), [(-127, 0), (-126, 1), (-1, 1), (0, 0)])
def test_tables_captures_and_messages_take_the_same_levels(rssi, possible):
    rows = [{"time": 1, "device": "tag", "anchor": "a", "rssi": level} for level in (-60, rssi)]
    assert len(radiofix.convert(pl.DataFrame(rows))) == 1 + possible
    capture = w.pcap([(1, w.frame(rssi=row["rssi"])) for row in rows])
    assert len(w.read_captures([("a", capture)], None)) == 1 + possible
    try:
        found = Decoder().readings(OWN_TOPIC, json.dumps(rows[1]).encode(), None)
    except Malformed:
        found = []
    assert len(found) == possible
