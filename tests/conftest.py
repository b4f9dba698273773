import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

import radiofix
from benchmarks.datasets.archives import MissingData, folder_of

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def store():
    return radiofix.simulate("store", devices=12, duration="5m", seed=3)


@pytest.fixture(scope="session")
def home():
    return radiofix.simulate("home", seed=3)


@pytest.fixture
def needs_data():
    def require(name):
        try:
            return folder_of(name)
        except MissingData as reason:
            pytest.skip(f"real data: {reason}")

    return require


@pytest.fixture
def command(tmp_path):
    """Run the real command line in an empty folder."""

    def run(*arguments, **options):
        line = [sys.executable, "-m", "radiofix", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("RADIOFIX_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
