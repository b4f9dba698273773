"""Write the files in this folder, all simulated. It is run by the release whose files they are:

git worktree add ../released aa2dd8c
PYTHONPATH=../released/src:../released python tests/released/make.py
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from radiofix.formats.site_file import site_as_toml
from tests.service_process import Service, wait_for

import radiofix
from tests.scenes import CORNERS, heard, site_of

HERE, T0 = Path(__file__).parent, 1_711_886_400
ROOM = [(0, 0), (10, 0), (10, 8), (0, 8)]
SITE = site_of(
    name="Released",
    timezone="Europe/Prague",
    north=20,
    floors=[
        {
            "id": "0",
            "outline": ROOM,
            "walls": [[(5, 0), (5, 2)]],
            "obstacles": [[(7, 6), (8, 6), (8, 7)]],
        }
    ],
    zones=[{"id": "west", "outline": [(0, 0), (5, 0), (5, 8), (0, 8)]}],
    devices=[{"id": "tag", "name": "Keys"}],
)


def walk(seed, seconds=60):
    t = np.arange(seconds)
    xy = np.column_stack((5 + 4 * np.sin(t / 7 + seed), 4 + 3 * np.cos(t / 5 + seed)))
    rows = heard(T0 + t, xy, CORNERS, device=f"walk{seed}", exponent=2.5, noise=3, seed=seed)
    dx, dy = np.diff(xy, axis=0, prepend=xy[:1]).T
    steps = pl.DataFrame({"time": T0 + t - 0.5, "device": f"walk{seed}", "dx": dx, "dy": dy})
    return rows.with_columns(pl.col("rssi").round()), steps


def write_models(survey, survey_steps, readings, steps):
    lessons = {
        "bayes-traffic": {"readings": survey.drop("x", "y"), "site": SITE},
        "bayes-radio-map": {"readings": survey, "site": SITE},
        "bayes-fingerprints": {"readings": survey, "motion": survey_steps},
        "lateration": {"readings": survey, "site": SITE, "method": "lateration"},
        "gp": {"readings": survey.drop("x", "y"), "site": SITE, "method": "gp"},
        **{m: {"readings": survey.gather(range(360)), "method": m} for m in ("knn", "forest")},
        "compound": {"readings": survey.gather(range(150)), "method": "compound"},
    }
    tracks = []
    for name, lesson in lessons.items():
        model = radiofix.calibrate(**lesson, output=HERE / f"{name}.model")
        for live in [False] if name == "gp" else [False, True]:
            # Live, that release let a table of steps look ahead.
            motion = steps if name in ("bayes-fingerprints", "compound") and not live else None
            track = radiofix.track(readings, model=model, live=live, motion=motion)
            tracks.append(track.with_columns(model=pl.lit(name), live=live))
    pl.concat(tracks).write_parquet(HERE / "tracks.parquet")


def write_store(readings):
    with tempfile.TemporaryDirectory() as folder:
        with Service(HERE / "site.toml", folder) as service:
            for part in readings.with_columns(device=pl.lit("tag")).iter_slices(120):
                service.send(part)
                time.sleep(1)
            wait_for(lambda: service.table("tracks").height >= 60)
            service.http.post("/v1/marks", json={"device": "tag", "x": 3, "y": 4})
            for kind in ("readings", "tracks"):
                service.table(kind).write_parquet(HERE / f"stored-{kind}.parquet")
        (HERE / "data").mkdir(exist_ok=True)
        for name in ("store.sqlite", "learned.model"):
            shutil.copyfile(Path(folder, name), HERE / "data" / name)


if __name__ == "__main__":
    (HERE / "site.toml").write_text(site_as_toml(SITE))
    readings, steps = walk(9)
    readings.write_parquet(HERE / "readings.parquet")
    steps.write_parquet(HERE / "steps.parquet")
    write_models(*map(pl.concat, zip(*map(walk, range(5)), strict=True)), readings, steps)
    write_store(readings)
