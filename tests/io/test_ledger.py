"""Every row and column of an input is used, or counted and named."""

import csv
import io
import json
import logging
import re
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import radiofix
from tests.scenes import heard, site_of

EPOCH = 1_767_300_000
ANCHORS = ("door", "till", "back wall", "7")
EXTRAS = {"channel": 6, "battery %": 87, "comment": "fine", "ssid": "Shop, guests"}


class Messy:
    """A random table, with the readings that it holds and the rows and columns that are none."""

    def __init__(self, seed, *, wide, form):
        self.rng, self.form = np.random.default_rng(seed), form
        self.readings, self.lost_rows, self.lost_readings = set(), 0, 0
        self.extras = [name for name in EXTRAS if self.chance(0.4) and form != "no header"]
        own = [*ANCHORS, *["door_min"] * self.chance(0.5)] if wide else ["anchor", "rssi"]
        self.left_out = {*self.extras, *{"door_min"}.intersection(own)}
        self.header = ["time", "device", *own, *self.extras]
        if form != "no header":
            self.rng.shuffle(self.header)
        self.rows = []
        for second in range(self.rng.integers(20, 60)):
            scan = {"time": EPOCH + second, "device": f"tag {self.rng.integers(3)}"}
            levels = {a: self.level(scan, a) for a in ANCHORS if self.chance(0.7) or not second}
            if wide:
                self.add(scan | levels | {"door_min": -80})
                self.lost_rows += not levels
            for anchor, level in () if wide else levels.items():
                self.add(scan | {"anchor": anchor, "rssi": level})
            if second and form != "JSON Lines":
                self.add_clutter()
        if form not in ("JSON Lines", "no header") and self.chance(0.5):
            self.rows.append(["Total", *[None] * (len(self.header) - 2), -12345])
            self.lost_rows += 1

    def chance(self, share):
        return bool(self.rng.random() < share)

    def level(self, scan, anchor):
        if scan["time"] > EPOCH and self.chance(0.03):
            self.lost_readings += 1
            return 127
        level = int(self.rng.integers(-85, -40))
        self.readings.add((scan["time"], scan["device"], anchor, level))
        return level

    def add(self, cells):
        self.rows.append([(EXTRAS | cells).get(name) for name in self.header])

    def add_clutter(self):
        clutter = [[None] * len(self.header), ["# restarted"]]
        clutter += [self.header] * (self.form != "no header")
        for row in clutter:
            if self.chance(0.04):
                self.rows.append(row)
                self.lost_rows += 1

    def saved(self, folder):
        path = folder / "log"
        if self.form == "JSON Lines":
            records = (dict(zip(self.header, row, strict=True)) for row in self.rows)
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
            return path
        titles = [["Shop survey"], ["Firmware", 1.5]][: self.rng.integers(3)]
        titles = titles[:1] if self.form == "no header" else titles
        self.lost_rows += len(titles)
        rows = [*titles, *[self.header] * (self.form != "no header"), *self.rows]
        if self.form == "workbook":
            while not any(rows[-1]):  # A sheet ends with its last value.
                rows.pop()
                self.lost_rows -= 1
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
            return path
        text = io.StringIO()
        csv.writer(text, delimiter=str(self.rng.choice([*",;\t"]))).writerows(rows)
        path.write_text(text.getvalue())
        return path


FORMS = [*product([False, True], ["text", "workbook", "JSON Lines"]), (False, "no header")]


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize(("wide", "form"), FORMS)
def test_the_log_accounts_for_all_that_is_not_used(
    tmp_path, caplog, monkeypatch, wide, form, in_parts
):
    caplog.set_level(logging.DEBUG, "radiofix")
    if in_parts:
        monkeypatch.setattr("radiofix.io.files.HEAD_BYTES", 500)
        monkeypatch.setattr("radiofix.io.files.PART_BYTES", 700)
    for seed in range(12 * in_parts, 12 * in_parts + 12):
        table = Messy(seed, wide=wide, form=form)
        caplog.clear()
        columns = {"anchor": "3"} if form == "no header" else {}
        found = radiofix.convert(table.saved(tmp_path), columns=columns)
        assert sorted(found.rows()) == sorted(table.readings), seed
        aside = Counter()
        for count, unit in re.findall(r"Set aside (\d+) (row|reading)", caplog.text):
            aside[unit] += int(count)
        assert aside == Counter(row=table.lost_rows, reading=table.lost_readings), seed
        named = re.findall(r"'(.+?)'", "".join(re.findall("left out .*", caplog.text)))
        assert sorted(named) == sorted(table.left_out), seed


def test_a_reader_that_drops_a_row_in_silence_is_stopped(monkeypatch):
    monkeypatch.setattr(
        "radiofix.io.readings.UnknownAnchors.enter_in", lambda *arguments, **options: None
    )
    rows = heard(range(3), (3, 5)).with_columns(pl.col("anchor").replace("a", "stranger"))
    with pytest.raises(RuntimeError, match="accounted for"):
        radiofix.track(rows, site=site_of(), method="centroid")


def test_clean_tables_and_a_written_track_give_no_noise(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("RADIOFIX_KEY", "sixteen characters")
    (walk := tmp_path / "walk.csv").write_text(heard(range(9), (3, 5)).write_csv() + "\n")
    options = {"site": site_of(), "method": "centroid", "output": (track := tmp_path / "t.csv")}
    radiofix.track(walk, **options)
    caplog.set_level(logging.INFO, "radiofix")
    caplog.clear()
    radiofix.track(walk, at=walk, **options)
    radiofix.score(track, truth=walk)
    radiofix.track(walk, pseudonymize=True, **options)
    radiofix.score(track, truth=track)
    assert not caplog.messages


def test_a_stream_of_small_tables_is_told_of_each_thing_once(caplog):
    tracker = radiofix.Tracker(site=site_of())
    caplog.set_level(logging.INFO, "radiofix")
    for second in range(6):
        row = {"time": second, "device": "tag", "anchor": "a", "rssi": -60, "battery": 80}
        unknown = [row | {"anchor": name} for name in ["aa", "new"][: 1 + second // 4]]
        tracker.push([row, row | {"rssi": 127}, *unknown])
    told = [caplog.text.count(words) for words in ("battery", "impossible", "unknown", "'new'")]
    assert told == [1, 1, 2, 1]
    assert "Did you mean" not in caplog.text


def test_ever_new_anchors_neither_flood_a_streams_log_nor_hide_other_faults(caplog):
    tracker = radiofix.Tracker(site=site_of())
    row = {"time": 1, "device": "tag", "anchor": "a", "rssi": -60}
    for push in range(10):
        tracker.push([row | {"anchor": f"{push}-{i}"} for i in range(100)])
    tracker.push([row | {"rssi": 127}])
    assert [caplog.text.count(word) for word in ("unknown", "impossible")] == [2, 1]
