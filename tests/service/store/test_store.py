"""The store by itself: its size, its exactness, and what it survives."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from radiofix import InputError, Tracker
from radiofix.service.calibration.marks import Marks
from radiofix.service.store import version_1
from radiofix.service.store.blocks import unpadded
from radiofix.service.store.database import Database
from radiofix.service.store.folder import DataFolder
from radiofix.service.store.history import Store
from radiofix.service.store.packing import is_intact, pack, unpack
from tests.scenes import heard, site_of
from tests.service.store.version_1 import write_version_1

T0, DAY = 1_711_886_400.0, 86_400.0


@contextmanager
def opened(path, keep_s=None):
    with closing(DataFolder(path)) as folder, closing(Database(folder)) as database:
        store = Store(database, keep_s)
        yield SimpleNamespace(
            store=store, marks=Marks(database, store), folder=folder, database=database
        )


def readings(count, start=T0, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "time": start + np.arange(count) / 5 + rng.uniform(0, 0.1, count),
            "device": rng.choice(["tag", "phone", "watch"], count),
            "anchor": rng.choice(list("abcdef"), count),
            "rssi": rng.uniform(-90, -50, count).round(2),
        }
    )


def all_of(store, kind="readings", *span):
    return pl.concat([*store.read(kind, *span)] or [readings(0)], how="diagonal")


@pytest.fixture
def host(monkeypatch):
    """The host's clock and the running time, both moved by hand."""
    clocks = SimpleNamespace(time=T0, running=0.0)

    def run(seconds):
        clocks.time, clocks.running = clocks.time + seconds, clocks.running + seconds

    clocks.run = run
    monkeypatch.setattr(time, "time", lambda: clocks.time)
    monkeypatch.setattr(time, "monotonic", lambda: clocks.running)
    return clocks


NUMBERS = st.floats(allow_nan=False) | st.integers(-(10**13), 10**13).map(lambda n: n / 1000)


@given(st.lists(st.tuples(st.none() | NUMBERS, st.none() | st.text()), max_size=5), st.data())
def test_packing_is_exact_and_notices_any_changed_byte(rows, data):
    table = pl.DataFrame(rows, {"number": pl.Float64, "text": pl.String}, orient="row")
    content = pack(table, {"note": "\n"}, tight=data.draw(st.booleans()))
    found, about = unpack(content)
    assert (repr(found.rows()), found.schema, about) == (repr(rows), table.schema, {"note": "\n"})
    changed = bytearray(content)
    changed[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    assert is_intact(content) and not is_intact(bytes(changed))
    assert not is_intact(bytes(len(content)))


def test_any_span_is_read_exactly_whatever_the_batches_and_their_times(tmp_path):
    rng, rows = np.random.default_rng(1), readings(12_000)
    wild = rng.choice([0, -T0, 3600.5, 1e9], len(rows), p=[0.97, 0.01, 0.01, 0.01])
    rows = rows.with_columns(pl.col("time") + wild)
    cuts = [0, *range(1, 40), *sorted(rng.integers(40, 6000, 60)), 11_990, 12_000]
    with opened(tmp_path) as data:
        for start, stop in pairwise(cuts):
            if stop > start:
                data.store.append("readings", rows[int(start) : int(stop)])
    with opened(tmp_path) as data:
        assert_frame_equal(all_of(data.store), rows, check_exact=True)
        for span in np.sort(rng.choice(rows["time"], (40, 2))):
            wanted = rows.filter(pl.col("time").is_between(*span))
            assert_frame_equal(all_of(data.store, "readings", *span), wanted, check_exact=True)
        # Every block has wild times, and still only the two of that minute are opened.
        assert len(data.database.between("readings", T0 + 600, T0 + 660)) <= 2


def test_an_export_under_way_misses_nothing_when_blocks_are_joined(tmp_path):
    rows = readings(3000)
    with opened(tmp_path) as data:
        for part in (rows[:1500], rows[1500:1510]):
            data.store.append("readings", part)
        first = next(parts := data.store.read("readings"))
        data.store.append("readings", rows[1510:])
        assert_frame_equal(pl.concat([first, *parts]), rows[:1510])


def test_a_column_can_be_added(tmp_path):
    rows = readings(2000).with_columns(range=pl.when(pl.int_range(2000) >= 10).then(2.5))
    with opened(tmp_path) as data:
        data.store.append("readings", rows[:10].drop("range"))
        data.store.append("readings", rows[10:])
        assert_frame_equal(all_of(data.store), rows)


def test_a_sparse_home_takes_under_100_bytes_a_reading_with_its_tracks(tmp_path):
    rows = heard(T0 + 30.0 * np.arange(340), (2, 4), noise=4).drop("x", "y")
    rows = rows.with_columns(pl.col("time") + np.random.default_rng(0).uniform(0, 30, len(rows)))
    tracker = Tracker(site=site_of(), time_unit="s")
    tracks = pl.concat([tracker.push(rows), tracker.flush()])
    with opened(tmp_path) as data:
        for kind, table, size in (("readings", rows.sort("time"), 1), ("tracks", tracks, 5)):
            for part in table.iter_slices(size):
                data.store.append(kind, part)
        assert_frame_equal(all_of(data.store, "tracks"), tracks, check_exact=True)
    assert len(tracks) > 4 * len(rows)
    assert (tmp_path / "store.sqlite").stat().st_size < 100 * len(rows)


def test_a_newer_store_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / "store.sqlite").read_bytes()
    with pytest.raises(InputError, match="version 99"), opened(tmp_path):
        pass
    assert (tmp_path / "store.sqlite").read_bytes() == before


def contents(path):
    with closing(sqlite3.connect(path / "store.sqlite")) as db:
        return {unpadded(cell) for (cell,) in db.execute("SELECT content FROM blocks")}


def test_keep_erases_every_byte_of_what_is_old_and_nothing_else(tmp_path, host):
    rng, parts, ever = np.random.default_rng(0), [], set()
    with opened(tmp_path, keep_s=100) as data:
        for second in range(300):
            parts.append(readings(int(rng.choice([1, 5, 40, 700])), T0 + 1000 * second, second))
            data.store.append("readings", parts[-1])
            ever |= contents(tmp_path)
            if second % 37 == 0:
                data.store.forget_old()
            host.run(1)
        data.store.forget_old()
        assert_frame_equal(all_of(data.store), pl.concat(parts[200:]))
        disk = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        kept = contents(tmp_path)
    # A block starts with its checksum, which no other has.
    assert len(ever - kept) > 200
    assert all(content[:12] in disk for content in kept)
    assert not any(content[:12] in disk for content in ever - kept)


def test_keep_outlasts_a_wrong_clock_and_a_long_stop(tmp_path, host):
    def serve(hours, new=None):
        with opened(tmp_path, keep_s=30 * DAY) as data:
            if new is not None:
                data.store.append("readings", readings(1, new))
            for _ in range(hours + 1):
                data.store.forget_old()
                host.run(3600)
            data.store.save_clock()
            return all_of(data.store)["time"].floor().to_list()

    assert serve(0, new=1) == [1]
    host.time += 365 * DAY
    assert serve(2, new=2) == [1, 2]
    host.time -= 365 * DAY
    assert serve(2) == [1, 2]
    host.time += 60 * DAY
    assert serve(2, new=3) == [1, 2, 3]
    assert serve(24) == [3]
    assert serve(30 * 24) == []


def filled(path):
    rows = readings(20_000)
    with opened(path) as data:
        for part in rows.iter_slices(130):
            data.store.append("readings", part)
        data.marks.add(T0 + 50, "tag", 1, 2, "0")
    return rows


def overwrite(file, at, content):
    with file.open("r+b") as handle:
        handle.seek(at)
        handle.write(content)


def test_damage_anywhere_costs_little_and_is_named(tmp_path):
    rows, rng = filled(tmp_path / "sound"), np.random.default_rng(0)
    size, named = (tmp_path / "sound/store.sqlite").stat().st_size, 0
    places = [30, 90, *range(0, 10_240, 1024), *range(500, 10_240, 1024)]
    for at in [*places, *rng.integers(0, size - 1000, 12), None]:
        copy = shutil.copytree(tmp_path / "sound", tmp_path / str(at))
        if at is None:
            (copy / "store.sqlite").write_bytes((copy / "store.sqlite").read_bytes()[:-5000])
        else:
            overwrite(copy / "store.sqlite", at, bytes(1000) if at % 3 else rng.bytes(1000))
        with opened(copy) as data:
            data.database.check()
            data.store.append("readings", rows[:1].with_columns(time=1.0))
            found = all_of(data.store)
            assert found["time"][-1] == 1 and len(found) > len(rows) - 2300, at
            assert_frame_equal(found[:-1], rows.join(found, "time", "semi"), check_exact=True)
            if len(found) <= len(rows) or not len(data.marks):
                assert "store.sqlite" in data.folder.damage()[0], at
                named += 1
    assert named > 8


def test_a_damaged_log_is_named_and_a_sound_one_mends_the_file(tmp_path):
    rows = readings(10)
    with opened(tmp_path / "live") as data:
        for part in rows.iter_slices(1):
            data.store.append("readings", part)
        for name in ("store.sqlite", "store.sqlite-wal"):  # as a kill leaves them
            copy = shutil.copytree(tmp_path / "live", tmp_path / name)
            overwrite(copy / name, 20_000 * name.endswith("wal"), bytes(1000))
    with opened(tmp_path / "store.sqlite") as data:
        assert_frame_equal(all_of(data.store), rows)
    with opened(tmp_path / "store.sqlite-wal") as data:
        assert 0 < (kept := len(all_of(data.store))) < 9
        assert f"lost {10 - kept} writes" in data.folder.damage()[0]


def old_batches(count=120):
    rows = readings(5 * count)
    tracks = rows.select(
        "time", "device", x="rssi", y=1.5, floor=pl.lit("0"), radius=2.0, zone=pl.lit(None, str)
    )
    batches = [("readings", part, T0) for part in rows.iter_slices(5)]
    batches += [("tracks", part, T0) for part in tracks.iter_slices(50)]
    mark = {"time": T0 + 50, "device": "tag", "x": 1.0, "y": 2.0, "floor": "0"}
    return rows, tracks, [*batches, ("marks", pl.DataFrame([mark]), T0)]


def test_a_store_of_version_1_is_upgraded_whole_a_part_at_a_time(tmp_path, host, monkeypatch):
    monkeypatch.setattr(version_1, "_MOST_TABLES", 50)
    rows, tracks, batches = old_batches()
    write_version_1(tmp_path, batches, basis="abc", marked="yes")
    host.time += 365 * DAY
    for _ in range(2):
        with opened(tmp_path, keep_s=30 * DAY) as data:
            data.store.forget_old()
            assert_frame_equal(all_of(data.store), rows, check_exact=True)
            assert_frame_equal(all_of(data.store, "tracks"), tracks, check_exact=True)
            (mark,) = data.marks.current()
            own = rows.filter(pl.col("time").is_between(T0 + 45, T0 + 55), device="tag")
            assert_frame_equal(mark.readings, own)
            assert (mark.x, data.store.setting("basis"), data.folder.damage()) == (1, "abc", [])
            assert mark.id in data.store.setting("taught_by")
    assert {path.name for path in tmp_path.iterdir()} == {"store.sqlite", "lock"}


@pytest.mark.parametrize("at", [0, 4096, 40_960, 51_000, 100_500, 200_000])
def test_a_damaged_store_of_version_1_gives_up_the_rest(tmp_path, at):
    rows, _, batches = old_batches()
    overwrite(write_version_1(tmp_path, batches), at, bytes(1000))
    with opened(tmp_path) as data:
        found = all_of(data.store)
        assert_frame_equal(found, rows.join(found, "time", "semi"), check_exact=True)
        assert len(found) >= len(rows) - 20 and len(data.marks) == 1
        assert data.folder.damage() or len(found) == len(rows)


def test_a_batch_of_no_known_kind_is_counted_as_lost(tmp_path):
    write_version_1(tmp_path, [("read\0\0\0\0", readings(5), T0)])
    with opened(tmp_path) as data:
        assert "1 write of some kind" in data.folder.damage()[0]


def test_a_store_that_an_earlier_release_has_open_is_not_upgraded(tmp_path):
    with closing(sqlite3.connect(write_version_1(tmp_path, []))) as db:
        db.execute("SELECT * FROM batches").fetchall()
        with pytest.raises(InputError, match="Another service"), opened(tmp_path):
            pass


# It opens a store and appends to it, and is killed at a given call of a function.
_VICTIM = """
import os, sys
from pathlib import Path
import polars as pl
from radiofix.service.store.folder import DataFolder
from radiofix.service.store.database import Database
from radiofix.service.store.history import Store

folder, start, name, calls = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], int(sys.argv[4])

def watch(frame, event, argument):
    global calls
    if event == "return" and frame.f_code.co_name == name and not (calls := calls - 1):
        os.kill(os.getpid(), 9)

held = DataFolder(folder)
sys.setprofile(watch)
store = Store(Database(held))
for second in range(start, start + 99):
    rows = {"time": [float(second)] * 300, "device": "tag", "anchor": "a", "rssi": -60.0}
    store.append("readings", pl.DataFrame(rows))
    print(second, flush=True)
"""


def test_kills_during_an_upgrade_a_repair_or_a_compaction_lose_nothing(tmp_path):
    rows, _, batches = old_batches(30)
    write_version_1(tmp_path, batches)
    acknowledged, starts = [], count(0, 100)

    def kill_at(name, calls):
        line = [sys.executable, "-c", _VICTIM, tmp_path, str(next(starts)), name, str(calls)]
        victim = subprocess.run(line, capture_output=True, text=True)
        assert victim.returncode == -signal.SIGKILL, victim.stderr
        acknowledged.extend(map(int, victim.stdout.split()))

    for moment in [("_table", 9), ("insert", 2), ("write_draft", 1), ("replace", 1)]:
        kill_at(*moment)
    for moment in [("insert", 4), ("insert", 5), ("transaction", 1), ("_replace_latest", 2)]:
        kill_at(*moment)
    with opened(tmp_path) as data:
        assert not data.folder.damage()
    overwrite(tmp_path / "store.sqlite", 0, bytes(1000))
    for moment in [("insert", 2), ("write_draft", 1), ("replace", 1), ("insert", 3)]:
        kill_at(*moment)
    with opened(tmp_path) as data:
        assert_frame_equal(all_of(data.store, "readings", T0), rows)
        counts = dict(all_of(data.store, "readings", 0, 1e6)["time"].value_counts().rows())
    assert len(acknowledged) > 10 and set(acknowledged) <= set(counts)
    assert set(counts.values()) == {300}
