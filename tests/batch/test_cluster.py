"""A real Dask cluster: a scheduler here, and worker processes on loopback."""

import os
import pickle
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import radiofix
from radiofix import InputError
from tests.batch.cluster import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize(
    "options",
    [{}, {"live": True}, {"method": "lateration", "smooth": "gaussian"}, {"method": "gp"}],
    ids=str,
)
def test_the_cluster_gives_the_local_track(client, store, options):
    options = options | {"site": store.site}
    found = radiofix.track(store.readings, executor=client.get_executor(), **options)
    assert_frame_equal(found, radiofix.track(store.readings, **options), check_exact=True)


@pytest.mark.parametrize("method", ["bayes", "knn", "forest"])
def test_a_surveys_model_goes_along(client, home, method):
    options = {"model": radiofix.calibrate(home.survey, method=method), "at": home.truth}
    found = radiofix.track(home.readings, executor=client, **options)
    assert_frame_equal(found, radiofix.track(home.readings, **options), check_exact=True)


def test_the_command_writes_the_same_bytes(client, command, tmp_path):
    radiofix.simulate("home", output=tmp_path)
    line = "track", "readings.parquet", "--site", "site.toml"
    found = command(*line, "--cluster", client.scheduler.address)
    assert (found.returncode, found.stderr) == (0, "")
    assert found.stdout == command(*line).stdout


def test_a_worker_that_is_killed_midway_changes_nothing(client):
    store = radiofix.simulate("store", devices=200, seed=5)
    expected, killed = radiofix.track(store.readings, site=store.site), []
    pids = client.run(os.getpid)

    def kill_a_busy_worker():
        while not killed:
            busy = [worker for worker, tasks in client.processing().items() if len(tasks) > 1]
            if busy:
                os.kill(pids[busy[0]], signal.SIGKILL)
                killed.append(busy[0])
            time.sleep(0.005)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    found = radiofix.track(store.readings, site=store.site, cluster=client.scheduler.address)
    assert killed[0] not in client.nthreads()
    assert_frame_equal(found, expected, check_exact=True)


def test_workers_are_sent_no_device_id(store):
    sent = []

    class Watched(ThreadPoolExecutor):
        def submit(self, work, job):
            sent.append(pickle.dumps(job))
            return super().submit(work, job)

    with Watched() as executor:
        radiofix.track(store.readings, site=store.site, executor=executor)
    assert b"sensor-" in sent[-1]
    assert not any(b"shopper" in job for job in sent)


def test_a_scheduler_that_is_not_there_is_named(store, monkeypatch):
    monkeypatch.setattr("radiofix.api.cluster.CONNECT_WITHIN_S", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            radiofix.track(store.readings, site=store.site, cluster=address)


def test_a_cluster_with_no_worker_is_named(store, monkeypatch):
    monkeypatch.setattr("radiofix.api.cluster.WORKER_WITHIN_S", 0.2)
    with local_cluster(0) as cluster, pytest.raises(InputError, match="no worker"):
        radiofix.track(store.readings, site=store.site, cluster=cluster.scheduler_address)


def test_a_worker_with_another_version_is_named(client, store, monkeypatch):
    monkeypatch.setattr("radiofix.api.cluster._own_version", lambda: "9.9")
    with pytest.raises(InputError, match=r"has radiofix .* Install radiofix 9\.9"):
        radiofix.track(store.readings, site=store.site, cluster=client.scheduler.address)
