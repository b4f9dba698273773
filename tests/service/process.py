"""The real `radiofix serve`, in a process of its own on loopback."""

import io
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import polars as pl


def wait_for(condition, seconds=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Service:
    def __init__(self, site_path, data_dir, *options):
        self._folder = Path(data_dir)
        site = ["--site", str(site_path)] if site_path else []
        self._line = [sys.executable, "-m", "radiofix", "serve", *site, "--data", str(data_dir)]
        self._line += ["--port", "0", *map(str, options)]

    def __enter__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(self._line, stdout=log, stderr=log)
        pattern = r"Open (\S+)/ with the token in (.*)\n"
        wait_for(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url, token_path = re.search(pattern, self.log).groups()
        self.token = Path(token_path).read_text()
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)
        self._scratch.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def send(self, rows):
        body = rows.select("time", "device", "anchor", "rssi").write_json()
        return self.http.post("/v1/readings", content=body)

    def table(self, name, **params):
        content = self.http.get(f"/v1/{name}", params=params).raise_for_status().content
        return pl.read_csv(
            io.BytesIO(content), schema_overrides={"device": pl.String, "time": pl.Float64}
        )
