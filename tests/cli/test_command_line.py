import io
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import radiofix
from radiofix import InputError
from radiofix.io.output import whole_file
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


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("name", ["track.csv", "track.parquet"])
def test_a_signal_stops_a_run_and_leaves_no_trace(inputs, tmp_path, name, number):
    heard(range(0, 200_000, 50), (3, 5), noise=3).write_csv(tmp_path / "walk.csv")
    (tmp_path / name).write_text("old")
    before = sorted(tmp_path.iterdir())
    line = [sys.executable, "-m", "radiofix", "track", *inputs, "--every", "20ms", "-o", name]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not any(
            path.is_file() and path.stat().st_size
            for draft in tmp_path.glob(".radiofix-*")
            for path in (draft, *draft.glob("*"))
        ):
            time.sleep(0.01)
        run.send_signal(number)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 128 + number
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / name).read_text() == "old"


@pytest.mark.parametrize("has_home", [True, False])
def test_it_compiles_and_says_so_where_the_install_cannot_be_written(
    command, inputs, tmp_path, has_home
):
    # A file in the way stops even root, whom permissions do not.
    copy, home = tmp_path / "install" / "radiofix", tmp_path / "home"
    shutil.copytree(Path(radiofix.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    for package in copy.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    home.mkdir() if has_home else home.touch()
    env = {"PYTHONPATH": str(copy.parent), "HOME": str(home)}
    first, second = (command("convert", "walk.csv", env=env) for _ in range(2))
    assert "Compiling" in first.stderr
    assert ("Compiling" in second.stderr) != has_home
    assert first.stdout == second.stdout == command("convert", "walk.csv").stdout


def test_check_draws_beside_its_findings(command, inputs, tmp_path):
    result = command("check", *inputs, "--json")
    assert json.loads(result.stdout)["expected_error_m"]["0"] > 0
    assert (tmp_path / "anchors-accuracy.png").read_bytes().startswith(b"\x89PNG")
