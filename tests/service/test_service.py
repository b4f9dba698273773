import json
import resource
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import numpy as np
import polars as pl
import pytest
from fastapi import HTTPException

import radiofix
from benchmarks.datasets import office
from radiofix.io.sites.site_file import site_as_toml
from radiofix.service import engine as engine_module
from radiofix.service.device_names import DeviceNames
from radiofix.service.engine import Engine
from radiofix.service.errors import Overloaded
from radiofix.service.http.requests import MAX_BODY_BYTES, RateLimit
from radiofix.site.schema import Device
from tests.scenes import CORNERS, heard, site_of
from tests.service.process import Service, wait_for
from tests.site.test_zones import ROOMS

IRK, STRANGER = "irk:00112233445566778899aabbccddeeff", "02:aa:bb:cc:dd:ee"
SITE = site_of(zones=ROOMS, devices=[{"id": "tag", "name": "Keys"}, {"id": IRK, "name": "Ana"}])
T0 = 1_711_886_400


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(site_as_toml(SITE))
    return tmp_path / "site.toml"


@pytest.fixture
def service(site, tmp_path):
    with Service(site, tmp_path / "data") as running:
        yield running


def positions(service):
    return service.http.get("/v1/positions").json()


def test_readings_become_positions_history_and_events_under_safe_names(service, tmp_path):
    rows = pl.concat(
        heard(T0 + np.arange(40), (2, 4), device=d, noise=2) for d in ("tag", IRK, STRANGER)
    )
    assert service.send(rows).json() == {"stored": len(rows)}
    latest = wait_for(lambda: [row for row in positions(service) if row["time"] >= T0 + 39])
    assert {(row["name"], row["zone"]) for row in latest} == {
        ("Keys", "west"),
        ("Ana", "west"),
        (None, "west"),
    }
    with service.http.stream("GET", "/v1/stream") as events:
        assert len(json.loads(next(events.iter_lines()).removeprefix("data: "))) == 3
    stored = service.table("readings")
    assert len(service.table("readings", **{"from": T0 + 10, "to": "2024-03-31T12:00:19Z"})) == 180
    again = radiofix.track(stored, site=SITE, live=True, lag="10s")
    wait_for(lambda: len(service.table("tracks")) >= len(again))
    assert len(again.join(service.table("tracks"), ["time", "device", "x", "y"])) == len(again)

    shown = [
        service.http.get(f"/{path}").content
        for path in ("v1/site", "v1/status", "v1/positions", "metrics")
    ]
    shown += [service.log.encode(), stored.write_csv().encode()]
    shown += [path.read_bytes() for path in (tmp_path / "data").iterdir()]
    assert not any(secret.encode() in text for text in shown for secret in (IRK[4:], STRANGER))
    assert all(
        path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "data", tmp_path / "data/token")
    )


def test_guards_and_bad_bodies(service):
    with httpx.Client(base_url=service.url, trust_env=False) as anonymous:
        paths = ["/", "/healthz", "/metrics", "/openapi.json", "/v1/positions", "/v1/site"]
        assert [anonymous.get(path).status_code for path in paths] == [200, 200, 401, 401, 401, 401]
    http, good = service.http, {"time": T0, "device": STRANGER, "anchor": "a", "rssi": -60}
    assert service.url.startswith("http://127.0.0.1:")
    assert service.token not in service.log
    assert http.get("/v1/site", headers={"Origin": "http://elsewhere.example"}).status_code == 403
    assert http.get("/v1/plans/data/token").status_code == 404
    assert "/v1/marks" in http.get("/openapi.json").json()["paths"]
    assert http.post("/v1/readings", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    for bad, message in [
        ({"rssi": "loud"}, "row 2, rssi"),
        ({"time": "soon"}, "row 2: time"),
        ({"anchor": ""}, "row 2, anchor"),
    ]:
        reply = http.post("/v1/readings", json=[good, good | bad])
        assert (reply.status_code, message in reply.text, STRANGER in reply.text) == (
            422,
            True,
            False,
        )
    assert http.post("/v1/readings", content=b"[" * 10_000).status_code == 422
    assert service.table("readings").is_empty()
    for spelling in (T0 * 1000, "2024-03-31T14:00:00+02:00"):
        assert http.post("/v1/readings", json=[good | {"time": spelling}]).is_success
    assert http.post("/v1/readings", json=[]).is_success
    assert service.table("readings")["time"].to_list() == [T0, T0]


def test_overload_is_refused_and_not_dropped(tmp_path, monkeypatch):
    limit = RateLimit(per_second=10)
    limit.admit(45)
    with pytest.raises(HTTPException, match="429"):
        limit.admit(45)
    monkeypatch.setattr(engine_module, "MAX_BACKLOG", 10)
    engine = Engine(SITE, tmp_path)
    engine.submit(heard([0], (2, 4)))
    with pytest.raises(Overloaded):
        engine.submit(heard([1], (2, 4)))
    assert [len(rows) for rows in engine.store.read("readings")] == [6]
    engine.stop()


def test_a_strangers_name_changes_at_four_in_the_morning():
    names = DeviceNames(site_of(timezone="Asia/Tokyo"), b"key")
    four = datetime(2024, 3, 31, 19, tzinfo=UTC).timestamp()
    day, last, following = (
        names.public(pl.Series([STRANGER]), t)[0] for t in (four - 86_000, four - 1, four)
    )
    assert day == last != following


def test_no_acknowledged_reading_is_lost_to_twenty_kills(site, tmp_path):
    acknowledged, rng, second = set(), np.random.default_rng(0), T0
    for _ in range(20):
        with Service(site, tmp_path / "data") as service:
            service.http.get("/healthz")
            threading.Timer(rng.uniform(0.05, 0.3), service.process.kill).start()
            with suppress(httpx.TransportError):
                while True:
                    times = (second := second + 1) + np.arange(50) / 50
                    service.send(heard(times, (2, 4))).raise_for_status()
                    acknowledged.add(second)
    with Service(site, tmp_path / "data") as service:
        counts = dict(service.table("readings")["time"].floor().value_counts().rows())
    assert len(acknowledged) > 20
    assert acknowledged <= set(counts)
    assert set(counts.values()) == {300}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to fill the disk")
def test_a_full_disk_gives_5xx_and_then_recovers(service):
    assert service.send(heard([T0], (2, 4))).is_success
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (10_000, limits[1]))
    assert service.send(heard([T0 + 1], (2, 4))).status_code == 507
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
    assert service.send(heard([T0 + 2], (2, 4))).is_success
    assert set(service.table("readings")["time"]) == {T0, T0 + 2}
    assert service.http.get("/healthz").is_success


def test_marks_recalibrate_and_a_restart_keeps_what_was_learned(site, tmp_path):
    with Service(site, tmp_path / "data") as service:
        assert service.http.post("/v1/calibrate").status_code == 422
        for i, xy in enumerate([(1, 1), (9, 1), (9, 7), (1, 7), (5, 2), (3, 5)]):
            service.send(heard(T0 + 20 * i + np.arange(6), xy, exponent=3, noise=1, seed=i))
            wait_for(
                lambda i=i: (service.http.get("/v1/status").json()["clock"] or 0) >= T0 + 20 * i + 5
            )
            assert service.http.post(
                "/v1/marks", json={"device": "tag", "x": xy[0], "y": xy[1]}
            ).is_success
        assert "On 6 held-out places" in service.http.post("/v1/calibrate").json()["summary"]
    with Service(site, tmp_path / "data") as service:
        status = service.http.get("/v1/status").json()
        assert (status["marks"], "On 6 held-out places" in status["calibration"]) == (6, True)
        assert len(service.table("tracks")) > 90
        assert service.http.delete("/v1/marks", params={"from": T0 + 70}).json() == {"deleted": 2}
        assert service.http.get("/v1/status").json()["marks"] == 4
        service.http.delete("/v1/marks", params={"from": 0})
        assert "forgotten" in service.http.post("/v1/calibrate").json()["summary"]
        assert service.http.post("/v1/calibrate").status_code == 422
    with Service(site, tmp_path / "data") as service:
        assert "held-out" not in service.http.get("/v1/status").json()["calibration"]
        service.send(heard([T0], (2, 4), {"garage": (0, 0)}))
        wait_for(lambda: "'garage' is not in the site" in service.log)


def test_what_nodes_hear_of_one_another_calibrates_but_is_not_tracked(service):
    now = time.time()
    for name, xy in CORNERS.items():
        others = {other: place for other, place in CORNERS.items() if other != name}
        service.send(
            heard(now - np.arange(10), xy, others, device=f"node:{name}", exponent=3.2, noise=1)
        )
    summary = service.http.post("/v1/calibrate").json()["summary"]
    assert float(summary.split("exponent ")[1][:4]) > 2.4
    assert service.table("tracks").is_empty()


def test_a_dead_anchor_a_wrong_clock_and_churn_disturb_nothing(service):
    t = np.arange(0, 240, 0.5)
    walk = heard(T0 + t, np.column_stack((5 + 4 * np.sin(t / 9), 4 + 3 * np.cos(t / 7))), noise=3)
    rows = walk.filter((pl.col("anchor") != "e") | (pl.col("time") < T0 + 60))
    churn = walk.gather_every(5).filter(anchor="a").with_columns(device=pl.col("time").cast(str))
    for part in pl.concat([rows, churn]).sort("time").iter_slices(100):
        service.send(part.with_columns(pl.col("time") + 3600 * (pl.col("anchor") == "f")))
    wait_for(lambda: any(row["time"] >= T0 + 239 for row in positions(service)))
    states = {a["id"]: a["state"] for a in service.http.get("/v1/status").json()["anchors"]}
    assert (states["a"], states["e"]) == ("working", "silent")
    assert service.table("tracks")["time"].max() < T0 + 245
    assert radiofix.score(service.table("tracks").filter(device="tag"), truth=walk).mean < 2


def test_in_real_time_a_sparse_tag_heard_by_one_anchor_holds_its_place(service):
    service.send(heard([time.time()], (2, 4)).filter(anchor="a"))
    (first,) = wait_for(lambda: positions(service))
    (later,) = wait_for(
        lambda: [row for row in positions(service) if row["time"] > first["time"] + 1]
    )
    assert (later["x"], later["y"]) == pytest.approx((first["x"], first["y"]), abs=0.5)
    assert later["radius"] > first["radius"]


def test_the_office_walks_score_as_they_do_with_a_lag(needs_data, tmp_path):
    needs_data("tetam")
    walks, truth = office.walks().sort("time"), office.walk_truth()
    site = office.site().model_copy(
        update={"devices": tuple(Device(id=d) for d in set(walks["device"]))}
    )
    (tmp_path / "office.toml").write_text(site_as_toml(site))
    with Service(tmp_path / "office.toml", tmp_path / "data") as service:
        for part in walks.iter_slices(200):
            assert service.send(part).is_success
        wait_for(lambda: any(row["time"] >= walks["time"].max() - 1 for row in positions(service)))
        wait_for(lambda: service.table("tracks")["time"].max() >= walks["time"].max() - 1)
        served = radiofix.score(service.table("tracks"), truth=truth)
    filed = radiofix.score(radiofix.track(walks, site=site, live=True, lag="10s"), truth=truth)
    assert served.mean == pytest.approx(filed.mean, rel=0.05)
