"""The dots are immediate, and the history has hindsight, whatever interrupts the service."""

import math
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from radiofix.io.sites.site_file import site_as_toml
from radiofix.service import real_time
from radiofix.service.engine import Engine
from tests.scenes import CORNERS, heard, site_of
from tests.service.process import Service, wait_for
from tests.site.test_zones import ROOMS

T0 = 1_711_886_400
SITE = site_of(zones=ROOMS, devices=[{"id": "tag"}, {"id": "phone"}])


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    """A slow machine must not look like a sender that has stopped."""
    monkeypatch.setattr(real_time, "_PATIENCE_S", math.inf)


def walks(first, last, devices=("tag", "phone")):
    t = np.arange(0.2, 90, 0.25)
    xy = np.column_stack((5 + 4 * np.sin(t / 5), 4 + 3 * np.cos(t / 4)))
    rows = [heard(T0 + t, xy, device=d, noise=3, seed=i) for i, d in enumerate(devices)]
    wanted = pl.col("time").is_between(T0 + first, T0 + last)
    return pl.concat(rows).drop("x", "y").filter(wanted).sort("time")


@contextmanager
def running(folder):
    engine = Engine(SITE, folder)
    engine.start()
    try:
        yield engine
    finally:
        engine.stop()


def send(engine, rows):
    engine.submit(rows)
    wait_for(lambda: not engine.backlog)


def history(engine):
    return pl.concat(engine.store.read("tracks")).sort("device", "time")


def seconds_of(tracks):
    found = tracks.sort("time").group_by("device").agg(pl.col("time") - T0)
    return dict(found.rows())


def each_second(last):
    return {device: [*range(1, last + 1)] for device in ("tag", "phone")}


def provisional_blocks(folder):
    with closing(sqlite3.connect(folder / "store.sqlite")) as db:
        return db.execute("SELECT id FROM blocks WHERE kind LIKE 'provisional%'").fetchall()


def test_dots_wait_for_no_hindsight_and_the_history_has_it(tmp_path):
    dots = []
    with running(tmp_path) as engine:
        for second in range(1, 38):
            send(engine, walks(second - 0.25 if dots else 0, second + 0.75))
            assert [row["time"] for row in engine.positions] == [T0 + second] * 2
            dots += engine.positions
        stored = history(engine)
        assert len(provisional_blocks(tmp_path)) == 10
    live, lagged = (
        radiofix.track(walks(0, 37.75), site=SITE, live=True, lag=lag).sort("device", "time")
        for lag in (None, "10s")
    )
    assert_frame_equal(stored, lagged.filter(pl.col("time") <= T0 + 27))
    dots = pl.DataFrame(dots).drop("name").sort("device", "time")
    assert_frame_equal(dots, live.filter(pl.col("time") <= T0 + 37))


def test_a_stop_stores_the_rest_with_the_hindsight_that_there_is(tmp_path):
    with running(tmp_path) as engine:
        send(engine, walks(0, 25.3))
    assert not provisional_blocks(tmp_path)
    with running(tmp_path) as engine:
        lagged = radiofix.track(walks(0, 25.3), site=SITE, live=True, lag="10s")
        assert_frame_equal(history(engine), lagged.sort("device", "time"))


@pytest.mark.parametrize("cut", [4.3, 25.3, 25.8, 26])
@pytest.mark.parametrize("event", ["restart", "recalibration", "site edit"])
def test_a_new_tracker_loses_and_repeats_no_row(tmp_path, event, cut):
    with running(tmp_path) as engine:
        send(engine, walks(0, cut))
        if event == "recalibration":
            engine.submit(heard(T0 + cut - np.arange(4), CORNERS["a"], device="node:a"))
            engine.recalibrate()
        elif event == "site edit":
            engine.change_site(SITE.model_copy(update={"name": "Edited"}))
        if event != "restart":
            send(engine, walks(cut, 40))
    if event == "restart":
        with running(tmp_path) as engine:
            send(engine, walks(cut - 3, 40))  # A sender repeats what it is unsure of.
    with running(tmp_path) as engine:
        assert seconds_of(history(engine)) == each_second(40)


def test_a_kill_loses_and_repeats_no_row(tmp_path):
    site, data = tmp_path / "site.toml", tmp_path / "data"
    site.write_text(site_as_toml(SITE))
    for first, last in [(0, 5.8), (5.8, 30.8), (29, 45.8)]:
        with Service(site, data) as service:
            for part in walks(first, last).iter_slices(400):
                service.send(part).raise_for_status()
            wait_for(lambda: "backlog_readings 0" in service.http.get("/metrics").text)
            service.process.kill()
        assert provisional_blocks(data)
    with running(data) as engine:
        assert seconds_of(history(engine)) == each_second(45)
    assert not provisional_blocks(data)


def test_a_sender_that_stops_leaves_no_row_waiting(tmp_path, monkeypatch):
    with running(tmp_path) as engine:
        send(engine, walks(0, 15))
        monkeypatch.setattr(real_time, "_PATIENCE_S", 0)
        wait_for(lambda: not provisional_blocks(tmp_path))
        assert seconds_of(history(engine)) == each_second(15)


def test_a_stop_follows_no_clock_that_is_ahead(tmp_path):
    with running(tmp_path) as engine:
        send(engine, walks(0, 15))
        send(engine, walks(50, 51).filter(anchor="a"))
    with running(tmp_path) as engine:
        assert history(engine)["time"].max() == T0 + 15


def test_clocks_that_go_back_lose_no_row(tmp_path):
    with running(tmp_path) as engine:
        send(engine, walks(0, 14.8))
        for second in range(20):
            send(engine, walks(second, second + 1).with_columns(pl.col("time") - 3600))
        dots = engine.positions
    assert not provisional_blocks(tmp_path) and dots[0]["time"] == T0 + 19 - 3600
    with running(tmp_path) as engine:
        seconds = seconds_of(history(engine))["tag"]
    assert seconds == [*range(int(seconds[0]), -3579), *range(1, 15)]


def test_a_strangers_last_rows_of_the_day_are_stored(tmp_path, monkeypatch):
    four = datetime(2024, 4, 1, 4, tzinfo=UTC).timestamp()
    with running(tmp_path) as engine:
        for now, span in [(four - 1, (0, 15.8)), (four + 1, (15.8, 40))]:
            monkeypatch.setattr(engine.clock, "now", lambda now=now: now)
            send(engine, walks(*span, ["02:00:00:00:00:01"]))
    with running(tmp_path) as engine:
        assert sorted(seconds_of(history(engine)).values()) == [[*range(1, 16)], [*range(16, 41)]]


def test_in_real_time_a_site_edit_leaves_one_row_for_each_second(tmp_path, monkeypatch):
    monkeypatch.setattr(real_time, "_PATIENCE_S", 3.0)
    with running(tmp_path) as engine:
        for beat in range(12):
            send(engine, heard([time.time()], (2, 4)))
            if beat % 4 == 3:
                engine.change_site(SITE.model_copy(update={"name": f"Edit {beat}"}))
            time.sleep(0.1)
    with running(tmp_path) as engine:
        heard_in = pl.concat(engine.store.read("readings"))["time"].ceil()
        times = history(engine)["time"]
        assert times.is_unique().all() and set(heard_in) <= set(times)
