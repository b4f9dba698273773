"""Days of a busy store: time and memory as the input grows, a cluster, and stopping."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

import radiofix
from benchmarks.tables import Table
from benchmarks.timings.clock import fresh_seed, run_command
from tests.batch.cluster import local_cluster

_DAY_READINGS, _FIRST_DAY_S = 10_000_000, 1.7e9
_WORKERS = (1, 2, 0)
_TRACK = ["track", "days", "--site", "site.toml", "-o", "track.parquet"]

Days = Callable[..., None]


@contextmanager
def _store() -> Iterator[tuple[Path, Days]]:
    """Yield a folder, and a function that fills `days` in it with copies of one simulated day."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = radiofix.simulate(
            "store", devices=1900, duration="12h", seed=fresh_seed(), output=folder
        )
        day = store.readings.head(_DAY_READINGS)
        assert len(day) == _DAY_READINGS
        del store

        def write(days: int, device: pl.Expr | None = None, *, csv_share: float = 0.5) -> None:
            """CSV and Parquet take turns, so that a device is carried from one into the other."""
            (folder / "days").mkdir(exist_ok=True)
            for old in (folder / "days").iterdir():
                old.unlink()
            for number in range(days):
                rows = day.with_columns(
                    pl.col("time") + _FIRST_DAY_S + 86_400 * number,
                    device=pl.col("device") + f"-{number}" if device is None else device,
                )
                first = int(csv_share * len(rows))
                rows.head(first).write_csv(folder / "days" / f"{number}.csv")
                rows.slice(first).write_parquet(folder / "days" / f"{number}.parquet")

        write(1)
        radiofix.track(day.head(1000), site=folder / "site.toml")  # Compile first.
        yield folder, write


def _row(name: str, readings: int, arguments: list[str], folder: Path) -> dict[str, str]:
    seconds, peak_mb = run_command(arguments, folder)
    row = {
        "": name,
        "Readings": f"{readings / 1e6:.0f} million",
        "Time": f"{seconds:.1f} s",
        "Readings a second": f"{readings / seconds:,.0f}",
        "Peak memory": f"{peak_mb:,.0f} MB",
    }
    print(*row.values(), sep="  ", file=sys.stderr)
    return row


def many_days() -> Table:
    """The whole commands on one day and on ten, as a folder of CSV and Parquet files."""
    site, table = ["--site", "site.toml"], []
    commands = {
        "`track --live`": [*_TRACK, "--live"],
        "`track`": _TRACK,
        "`check`": ["check", "days", *site],
        "`report` on the track": ["report", "track.parquet", *site, "-o", "report.html"],
    }
    with _store() as (folder, write):
        for line in commands.values():
            run_command(line, folder)  # Compile what only a large input needs.
        for days in (1, 10):
            write(days)
            table += [_row(n, days * _DAY_READINGS, line, folder) for n, line in commands.items()]
    return sorted(table, key=lambda row: row[""])


def awkward_days() -> Table:
    """`track` on one day whose readings are of few devices, or of very many."""
    devices = {
        "an address for each minute": pl.format("{}-{}", "device", pl.col("time") // 60),
        "one device, all day": pl.lit("tag"),
    }
    table = []
    with _store() as (folder, write):
        for name, device in devices.items():
            write(1, device)
            table.append(_row(name, _DAY_READINGS, _TRACK, folder))
    return table


def cluster_speed() -> Table:
    """`radiofix.track` on two days, with worker processes of one thread each on this machine."""
    table = []
    with _store() as (folder, write):
        for kind, csv_share in (("Parquet", 0), ("CSV", 1)):
            write(2, csv_share=csv_share)
            tries = [[_on_workers(workers, folder) for workers in _WORKERS] for _ in range(3)]
            assert len({digest for each in tries for _, _, digest in each}) == 1
            runs = dict(zip(_WORKERS, map(min, *tries), strict=True))
            table += [
                {
                    "Input": kind,
                    "Workers": str(workers or "no cluster"),
                    "Time": f"{seconds:.1f} s",
                    "Speed-up": f"{runs[1][0] / seconds:.2f}",
                    "The caller's processor time": f"{caller_s:.1f} s",
                }
                for workers, (seconds, caller_s, _) in runs.items()
            ]
    return table


def _on_workers(workers: int, folder: Path) -> tuple[float, float, int]:
    """Return the seconds, this process's own share of work, and a digest of the track."""
    options = {"site": folder / "site.toml", "output": folder / "track.parquet"}
    with local_cluster(workers) if workers else nullcontext() as cluster:
        options["cluster"] = cluster and cluster.scheduler_address
        radiofix.track(pl.read_parquet(folder / "readings.parquet", n_rows=10**5), **options)
        began, worked = time.perf_counter(), time.process_time()
        radiofix.track(folder / "days", **options)
        seconds, caller_s = time.perf_counter() - began, time.process_time() - worked
    return seconds, caller_s, pl.read_parquet(options["output"]).hash_rows().sum()


def stopping() -> Table:
    """Ctrl-C at several moments of `track` on one day: while it loads, reads, learns and writes."""
    waits, left = [], 0
    with _store() as (folder, _):
        whole_s, _ = run_command(_TRACK, folder)
        (folder / "track.parquet").unlink()
        before = set(folder.iterdir())
        for moment in range(9):
            with subprocess.Popen([sys.executable, "-m", "radiofix", *_TRACK], cwd=folder) as run:
                time.sleep(0.2 + whole_s * moment / 11)
                began = time.perf_counter()
                run.send_signal(signal.SIGINT)
            waits.append(time.perf_counter() - began)
            left += len(set(folder.iterdir()) - before)
    return [
        {"Tries": str(len(waits)), "Longest wait": f"{max(waits):.2f} s", "Files left": str(left)}
    ]
