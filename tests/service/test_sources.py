"""A live source needs nothing of the service but a place in `Engine.sources`."""

import asyncio

import httpx
import numpy as np
import polars as pl

from radiofix.service.engine import Engine
from radiofix.service.http.app import create_app
from radiofix.service.site_editing.served_site import ServedSite
from radiofix.service.store.history import READINGS
from tests.scenes import heard, site_of
from tests.service.process import wait_for

T0 = 1_711_886_400


class Toy:
    name = "Toy"

    def __init__(self, engine):
        self.engine, self.counts, self.alive = engine, {"connected": 1, "batches": 2}, True

    def start(self):
        self.engine.submit(heard(T0 + np.arange(5), (2, 4), device="02:00:00:00:00:01"))

    def stop(self):
        self.engine.submit(heard([T0 + 5], (2, 4), device="02:00:00:00:00:01"))

    def is_alive(self):
        return self.alive


def get(engine, path):
    app = create_app(engine, ServedSite(engine, None), "secret", is_stopping=lambda: False)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    return asyncio.run(client.get(path, headers={"Authorization": "Bearer secret"}))


def test_a_source_is_started_tracked_counted_watched_and_stopped(tmp_path):
    engine = Engine(site_of(), tmp_path)
    engine.sources.append(toy := Toy(engine))
    engine.start()
    try:
        (dot,) = wait_for(lambda: engine.positions)
        assert "02:00" not in dot["device"]
        metrics = get(engine, "/metrics").text
        assert "radiofix_toy_batches_total 2" in metrics and "toy_connected gauge" in metrics
        assert get(engine, "/healthz").is_success
        toy.alive = False
        assert "Toy readings are no longer stored" in get(engine, "/healthz").text
    finally:
        engine.stop()
    engine = Engine(site_of(), tmp_path)
    assert pl.concat(engine.store.read("tracks"))["time"].max() == T0 + 5
    engine.stop()


def test_a_new_column_of_readings_is_one_entry_in_their_schema(tmp_path, monkeypatch):
    engine, rows = Engine(site_of(), tmp_path), heard([T0], (2, 4))[:1]
    engine.submit(rows)
    monkeypatch.setitem(READINGS, "range", pl.Float64)
    engine.submit(rows)
    engine.submit(rows.with_columns(range=2.5))
    exported = pl.read_csv(get(engine, "/v1/readings").content)
    engine.stop()
    assert exported["range"].to_list() == [None, None, 2.5]
