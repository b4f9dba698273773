"""A simulated site, as tables or as files."""

import zlib
from pathlib import Path
from typing import Literal

from radiofix.data.durations import Duration, seconds
from radiofix.errors import InputError
from radiofix.io.files import FilePath
from radiofix.io.output import make_folder, whole_file, write_table
from radiofix.io.sites.site_file import site_as_toml
from radiofix.simulation.scenario import Simulation, simulate_site

_TABLES = ("readings", "truth", "survey")


def simulate(
    kind: Literal["store", "home"],
    *,
    devices: int | None = None,
    duration: Duration = "10m",
    seed: int = 0,
    output: FilePath | None = None,
) -> Simulation:
    """Simulate a site with its readings, their truth and a survey.

    `output` is a folder for `site.toml`, `readings.parquet`, `truth.parquet` and `survey.parquet`.
    """
    if output is not None:
        _require_only_simulated(Path(output))
    made = simulate_site(
        kind, devices=devices, duration_s=seconds(duration, "--duration"), seed=seed
    )
    if output is not None:
        folder = make_folder(output)
        with whole_file(folder / "site.toml") as file:
            file.write(_stamped(site_as_toml(made.site).encode()))
        for table in _TABLES:
            write_table([getattr(made, table)], folder / f"{table}.parquet")
    return made


def _stamped(toml: bytes) -> bytes:
    return b"# A simulated site, checksum %08x\n%b" % (zlib.crc32(toml), toml)


def _require_only_simulated(folder: Path) -> None:
    """Replace an earlier simulation, but never someone's own or edited site and readings."""
    site = folder / "site.toml"
    if site.is_file() and (text := site.read_bytes()) == _stamped(text.partition(b"\n")[2]):
        return
    for path in (site, *(folder / f"{table}.parquet" for table in _TABLES)):
        if path.exists():
            raise InputError(f"{path} exists and is no untouched simulation. Use another folder.")
