"""The real service over its life: upgrades, damage, marks, stops and restarts."""

import signal
import socket
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import radiofix
from radiofix.io.sites.site_file import site_as_toml
from radiofix.service.engine import Engine
from tests.scenes import heard, site_of
from tests.service.process import Service, wait_for
from tests.service.store.version_1 import write_version_1

T0 = 1_711_886_400
ROOM = [[0, 0], [10, 0], [10, 8], [0, 8]]
SITE = site_of(floors=[{"id": "0", "outline": ROOM}], devices=[{"id": "tag"}, {"id": "phone"}])
PLACES = [(1, 1), (9, 1), (9, 7), (1, 7), (5, 2), (3, 5), (7, 4)]


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(site_as_toml(SITE))
    return tmp_path / "site.toml"


def status(service):
    return service.http.get("/v1/status").json()


def standing(i, place):
    return heard(T0 + 20 * i + np.arange(6), place, exponent=3, noise=1, seed=i)


def mark(service, i, place, said=None):
    """Stand at a place, and say that one is there or elsewhere."""
    service.send(standing(i, place))
    wait_for(lambda: (status(service)["clock"] or 0) >= T0 + 20 * i + 5)
    x, y = said or place
    return service.http.post("/v1/marks", json={"device": "tag", "x": x, "y": y})


def recalibrate(service):
    return service.http.post("/v1/calibrate").raise_for_status().json()


def test_readings_that_come_one_to_a_request_are_stored_small_and_exact(site, tmp_path):
    rows = heard(T0 + np.arange(0, 400, 1.2), (2, 4), noise=3).drop("x", "y")
    with Service(site, tmp_path / "data") as service:
        for row in rows.iter_slices(1):
            service.send(row).raise_for_status()
        assert service.table("readings").equals(rows)
        wait_for(lambda: len(service.table("tracks")) > 390)
    assert (tmp_path / "data/store.sqlite").stat().st_size < 100 * len(rows)


def test_keep_leaves_no_byte_but_marks_keep_their_readings(site, tmp_path):
    data = tmp_path / "data"
    with Service(site, data) as service:
        for i, place in enumerate(PLACES[:6]):
            mark(service, i, place).raise_for_status()
        service.send(heard(T0 + 200 + np.arange(2000) / 100, (2, 4), device="phone", noise=3))
    with closing(sqlite3.connect(data / "store.sqlite")) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        cells = [
            c for (name,) in tables for row in db.execute(f"SELECT * FROM {name}") for c in row
        ]
    largest = max((cell for cell in cells if isinstance(cell, bytes)), key=len)
    traces = [largest[at : at + 32] for at in range(200, 5000, 500)]

    def is_on_disk():
        disk = b"".join(path.read_bytes() for path in data.glob("store*"))
        return any(trace in disk for trace in traces)

    assert is_on_disk()
    time.sleep(1)
    with Service(site, data, "--keep", "1s") as service:
        wait_for(lambda: service.table("readings").is_empty())
        wait_for(lambda: not is_on_disk(), 10)
    with Service(site, data) as service:
        mark(service, 20, PLACES[6]).raise_for_status()
        assert "On 7 held-out places" in recalibrate(service)["summary"]


def test_an_old_data_folder_opens_whole_though_the_clock_is_a_year_on(site, tmp_path):
    data, stored = tmp_path / "data", time.time() - 365 * 86_400
    stays = [standing(i, place) for i, place in enumerate(PLACES[:6])]
    track = radiofix.track(stays[0], site=SITE, time_unit="s")
    track = track.select("time", "device", "x", "y", "floor", "radius", "zone")
    batches = [("readings", rows.drop("x", "y"), stored) for rows in stays]
    for rows in stays[1:]:  # The first one's are gone.
        batches.append(("marks", rows[-1].select("time", "device", "x", "y", floor=pl.lit("0")), 0))
    write_version_1(data, [*batches, ("tracks", track, stored)], marked="yes")
    learned = radiofix.calibrate(pl.concat(stays), site=SITE, time_unit="s")
    replace(learned, method="lateration").save(data / "learned.model")
    with Service(site, data, "--keep", "30d") as service:
        time.sleep(0.3)
        assert service.table("readings").equals(pl.concat(stays).drop("x", "y"))
        tracks = service.table("tracks")
        assert tracks["x"].equals(track["x"]) and tracks["silence"].is_null().all()
        assert status(service)["calibration"].startswith("A bayes model")
        assert "On 5 held-out places" in recalibrate(service)["summary"]
        assert service.http.get("/healthz").is_success


def test_a_survey_whose_readings_are_gone_is_not_replaced_by_one_mark(site, tmp_path):
    survey = pl.concat(standing(i, place) for i, place in enumerate(PLACES[:6]))
    old = survey[0].select("time", "device", "x", "y", floor=pl.lit("0"))
    write_version_1(tmp_path / "data", [("marks", old, 0)], marked="yes")
    radiofix.calibrate(survey, site=SITE, time_unit="s", output=tmp_path / "data/learned.model")
    with Service(site, tmp_path / "data") as service:
        mark(service, 20, PLACES[6]).raise_for_status()
        summary = recalibrate(service)["summary"]
        assert "On 6 held-out places" in summary and "Mark 1, at (1, 1)" in summary


def test_damage_is_named_and_the_rest_is_served(site, tmp_path):
    data, rows = tmp_path / "data", heard(T0 + 200 + np.arange(4000) / 100, (2, 4), noise=3)
    with Service(site, data) as service:
        for i, place in enumerate(PLACES[:6]):
            mark(service, i, place).raise_for_status()
        recalibrate(service)
        for part in rows.iter_slices(500):
            service.send(part)
    with (data / "store.sqlite").open("r+b") as file:
        file.seek(file.seek(0, 2) // 8192 * 4096)
        file.write(bytes(1000))
    (data / "learned.model").write_bytes((data / "learned.model").read_bytes()[:300])
    (data / "lock").write_bytes(bytes(1000))
    with Service(site, data) as service:
        assert 0.8 * len(rows) < len(service.table("readings")) < len(rows)
        wait_for(lambda: "held-out" in status(service)["calibration"])
        recalibrate(service)
        health = service.http.get("/healthz")
        assert health.status_code == 503
        for told in (health.text, service.log, str(status(service)["damage"])):
            assert "store.sqlite" in told and "learned.model" in told
        (data / "damage.txt").unlink()
        assert service.http.get("/healthz").is_success


def test_a_second_service_on_one_folder_refuses(site, tmp_path, command):
    with Service(site, tmp_path / "data") as service:
        second = command("serve", "--site", site, "--data", "data", "--port", 0, timeout=30)
        assert (second.returncode, "Another service" in second.stderr) == (2, True)
        assert service.send(heard([T0], (2, 4))).is_success


def test_marks_are_checked_listed_and_removed_singly(site, tmp_path):
    with Service(site, tmp_path / "data") as service:
        http, here = service.http, {"device": "tag", "x": 1, "y": 1}
        first = mark(service, 0, (1, 1)).json()
        for change, cause in [({"device": "phone"}, "heard"), ({"x": 510}, "500 m outside")]:
            reply = http.post("/v1/marks", json=here | change)
            assert (reply.status_code, cause in reply.text) == (422, True)
        assert http.post("/v1/marks", json=here).json() == first | {"stored": 0}
        service.send(heard([T0 + 7], (1, 1)))  # These still belong to the mark.
        second, third = (mark(service, i, PLACES[i]).json()["id"] for i in (1, 2))
        assert http.delete(f"/v1/marks/{second}").json() == {"deleted": 1}
        listed = [(each["id"], each["readings"]) for each in http.get("/v1/marks").json()]
        assert listed == [(first["id"], 42), (third, 36)]
        http.delete(f"/v1/marks/{third}")
    with Service(site, tmp_path / "data") as service:
        assert mark(service, 3, PLACES[3]).json()["id"] > third


def test_wrong_marks_are_named_and_spoil_nothing(site, tmp_path):
    with Service(site, tmp_path / "data") as service:
        for i, place in enumerate(PLACES):
            mark(service, i, place)
        good = recalibrate(service)["summary"]
        mark(service, 10, (1, 2), said=(9, 6))
        mark(service, 11, (8, 2), said=(2, 6))
        reply = recalibrate(service)
        assert reply["summary"].endswith(good) and "Mark 8, at (9, 6)" in reply["summary"]
        assert reply["unused_marks"] == [8, 9]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_is_quiet_with_a_page_open_and_a_slow_sender(site, tmp_path, stop):
    with (
        Service(site, tmp_path / "data") as service,
        service.http.stream("GET", "/v1/stream") as events,
        socket.create_connection(("127.0.0.1", events.url.port)) as slow,
    ):
        head = f"Host: x\r\nAuthorization: Bearer {service.token}\r\nContent-Length: 99"
        slow.sendall(f"POST /v1/readings HTTP/1.1\r\n{head}\r\n\r\n[".encode())
        status(service)
        before = service.log
        service.process.send_signal(stop)
        service.process.wait(30)
        assert service.log.removeprefix(before).strip() == ""


def test_no_ghost_stays_without_anchors_and_no_anchor_is_blamed_for_silence(site, tmp_path):
    with Service(site, tmp_path / "data") as service:
        service.send(heard(T0 + np.arange(5), (2, 4)))
        wait_for(lambda: status(service)["clock"])
        for second in range(30, 400, 30):  # Only a weak tag is left, which two anchors hear.
            service.send(heard([T0 + second], (2, 4), {"a": (0, 0), "d": (0, 8)}))
        wait_for(lambda: status(service)["clock"] >= T0 + 390)
        assert {anchor["state"] for anchor in status(service)["anchors"]} == {"working", "idle"}
        wait_for(lambda: service.http.get("/v1/positions").json())
        current = service.http.get("/v1/site")
        version = {"If-Match": current.headers["etag"]} if "etag" in current.headers else {}
        saved = service.http.put("/v1/site", json=current.json() | {"anchors": []}, headers=version)
        assert saved.is_success and service.http.get("/v1/positions").json() == []


def test_a_stranger_shows_once_across_four_in_the_morning(tmp_path, monkeypatch):
    engine, four = Engine(SITE, tmp_path), datetime(2024, 4, 1, 4, tzinfo=UTC).timestamp()
    engine.start()
    try:
        shown = []
        for now in (four - 1, four + 1):
            monkeypatch.setattr(engine.clock, "now", lambda now=now: now)
            start = T0 + 5 * (now - four)
            for device in ("02:00:00:00:00:01", "tag")[: 2 - len(shown)]:
                engine.submit(heard(start + np.arange(8), (2, 4), device=device))
            wait_for(lambda: [r for r in engine.positions if r["time"] > start + 3])  # noqa: B023
            shown.append({row["device"] for row in engine.positions})
    finally:
        engine.stop()
    assert [len(devices) for devices in shown] == [2, 2] and shown[0] & shown[1] == {"tag"}
