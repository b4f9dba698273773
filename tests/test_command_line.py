import io
import json
import os
import pty
import subprocess
import sys

import polars as pl
import pytest

import radiofix
from radiofix import InputError
from radiofix.formats.output import whole_file
from tests.scenes import CORNERS, heard


@pytest.fixture
def inputs(tmp_path):
    heard(range(20), (3, 5), device="=1+1", noise=1).write_csv(tmp_path / "walk.csv")
    rows = "".join(f"{name},{x},{y}\n" for name, (x, y) in CORNERS.items())
    (tmp_path / "anchors.csv").write_text("id,x,y\n" + rows)
    return "walk.csv", "--site", "anchors.csv"


def test_help_imports_nothing_heavy(command):
    result = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "Usage" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "polars", "scipy", "pydantic", "matplotlib", "shapely"}


def test_simulate_calibrate_track_score_and_plot(command, tmp_path):
    assert (
        command("simulate", "store", "--devices", 4, "--duration", "3m", "-o", "s").returncode == 0
    )
    learned = command(
        "calibrate",
        "s/survey.parquet",
        "--site",
        "s/site.toml",
        "--method",
        "lateration",
        "-o",
        "m",
    )
    assert "R²" in learned.stdout
    command(
        "track", "s/readings.parquet", "--model", "m", "--smooth", "gaussian", "-o", "t.parquet"
    )
    scores = json.loads(
        command("score", "t.parquet", "--truth", "s/truth.parquet", "--json").stdout
    )
    assert scores["answered"] == 1
    assert scores["median"] < 6
    command("plot", "t.parquet", "--site", "s/site.toml", "-o", "t.png")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_csv_goes_to_standard_output_with_ids_that_stay_text(command, inputs, tmp_path):
    result = command("track", *inputs, "--method", "lateration")
    assert set(pl.read_csv(io.StringIO(result.stdout))["device"]) == {"'=1+1"}
    (tmp_path / "track.csv").write_text(result.stdout)
    assert radiofix.score(tmp_path / "track.csv", truth=tmp_path / "walk.csv").rows == 20


@pytest.mark.parametrize(
    ("extra", "message"),
    [(["-o", "walk.csv"], "also an input"), (["gone.csv"], "Cannot read gone.csv"), (["-x"], "-x")],
)
def test_a_mistake_exits_with_2_and_harms_nothing(command, inputs, tmp_path, extra, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("track", *inputs, *extra)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_gets_a_progress_bar(inputs, tmp_path):
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "radiofix", "track", "walk.csv", *inputs, "-o", "t.csv"]
    subprocess.run(line, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert b"Reading" in os.read(screen, 65536)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "track.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "track.csv") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_simulate_replaces_its_own_files_but_not_an_edited_site(tmp_path):
    for seed in (0, 1):
        radiofix.simulate("home", duration="20s", seed=seed, output=tmp_path)
    with (tmp_path / "site.toml").open("a") as site:
        site.write("# mine\n")
    with pytest.raises(InputError, match="another folder"):
        radiofix.simulate("home", duration="20s", output=tmp_path)
