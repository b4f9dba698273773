"""The manual's examples, run as a reader would: page by page, in a folder of their own.

`sh` and `python` blocks run, and a block with a title is saved as that file. A `console` block
needs an install, hardware or a data set, so only its radiofix commands' options are checked.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

import radiofix
from radiofix.cli.main import app
from tests.io import capture_writer
from tests.scenes import phone_walk

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALK_THROUGHS = ("analyst", "researcher", "home")
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [text for language, _, text in BLOCK.findall(page.read_text()) if language in languages]


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the reference pages suppose that their reader has."""
    folder = tmp_path_factory.mktemp("files")
    home = radiofix.simulate("home", duration="1m", output=folder)
    survey = home.survey.filter(pl.col("time").rank("dense").over("device") < 60)
    one = home.readings.filter(device="resident-1")
    tables = {
        "readings": home.readings,
        "walk": one,
        "scans": one,
        "survey": survey,
        "imu": phone_walk(seconds=60).with_columns(device=pl.lit("resident-1")),
        "track": radiofix.track(home.readings, site=home.site),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    (folder / "logs").mkdir()
    shutil.copy(folder / "readings.csv", folder / "logs")
    (folder / "captures").mkdir()
    for name, content in capture_writer.as_captures(one, dict.fromkeys(one["anchor"], 0.0))[0]:
        (folder / "captures" / name).write_bytes(content)
    return folder


def run(line, folder):
    """Run a script, and then stop whatever it has left running."""
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CONFIG_HOME": str(folder),
    }
    with (folder / ".log").open("w") as log:
        script = subprocess.Popen(
            line, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        assert script.wait(300) == 0, (folder / ".log").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, readers_files, tmp_path):
    if page.stem not in WALK_THROUGHS:
        shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    for _, title, text in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).write_text(text)
    if commands := blocks(page, "sh"):
        run(["bash", "-ec", "".join(commands)], tmp_path)
    if code := blocks(page, "python"):
        (tmp_path / "example.py").write_text("".join(code))
        run([sys.executable, "example.py"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_other_blocks_and_the_links_are_sound(page, tmp_path):
    for language, _, text in BLOCK.findall(page.read_text()):
        assert language in ("sh", "python", "console", "toml", "yaml", "csv", "py")
        if language in ("toml", "yaml"):
            (site := tmp_path / f"site.{language}").write_text(text)
            assert radiofix.read_site(site).anchors
    for line in "".join(blocks(page, "console")).splitlines():
        if line.startswith("radiofix "):
            _, name, *words = shlex.split(line, comments=True)
            get_command(app).commands[name].make_context(name, words)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
