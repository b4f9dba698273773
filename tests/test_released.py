"""What commit aa2dd8c stored opens whole, and gives the answers that it gave."""

import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from tests.service.process import Service

HERE = Path(__file__).with_name("released")
MODELS = sorted(path.stem for path in HERE.glob("*.model"))
TRACKS = pl.read_parquet(HERE / "tracks.parquet").partition_by(
    "model", "live", as_dict=True, include_key=False
)


@pytest.mark.parametrize(("name", "live"), TRACKS)
def test_a_model_gives_the_same_track(name, live):
    steps = name in ("bayes-fingerprints", "compound") and not live
    track = radiofix.track(
        HERE / "readings.parquet",
        model=HERE / f"{name}.model",
        live=live,
        motion=HERE / "steps.parquet" if steps else None,
    )
    released = TRACKS[name, live]
    assert_frame_equal(track[released.columns], released, abs_tol=0.01, rel_tol=0)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_saved_again_with_nothing_lost_or_renamed(name, tmp_path):
    radiofix.Model.load(HERE / f"{name}.model").save(tmp_path / "again.model")
    old, new = (zipfile.Path(p) for p in (HERE / f"{name}.model", tmp_path / "again.model"))
    members = [{part.name: part.read_bytes() for part in own.iterdir()} for own in (old, new)]
    assert members[0] == members[1]


def test_a_site_gives_the_model_that_it_gave():
    site = radiofix.Site.model_validate(radiofix.Model.load(HERE / "lateration.model").site)
    opened = radiofix.Tracker(site=HERE / "site.toml").site
    assert opened.without_devices() == site
    assert [(device.id, device.name) for device in opened.devices] == [("tag", "Keys")]


def test_a_store_opens_whole(tmp_path):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    with Service(tmp_path / "site.toml", tmp_path / "data") as service:
        for kind in ("readings", "tracks"):
            released = pl.read_parquet(HERE / f"stored-{kind}.parquet")
            assert_frame_equal(service.table(kind)[released.columns], released)
        marks = service.http.get("/v1/marks").json()
        assert [(mark["x"], mark["y"]) for mark in marks] == [(3, 4)]
        assert not service.http.get("/v1/status").json()["damage"]
