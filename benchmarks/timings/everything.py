"""Every command and method, through Python and the command line, on a store that is new each run.

RADIOFIX_SEED repeats a store, and RADIOFIX_CASES keeps the cases whose names hold that text.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.tables import Table
from benchmarks.timings import peers
from benchmarks.timings.cases import SIZES, Case, cases, write_inputs
from benchmarks.timings.clock import fresh_seed, run_command

_IN_PYTHON = """
import json, sys, time
command, source, options = json.loads(sys.argv[1])
times = [time.perf_counter()]
import radiofix
while len(times) < 3 or times[-1] - times[1] < 0.3:
    getattr(radiofix, command)(*filter(None, [source]), **options)
    times.append(time.perf_counter())
print(times[1] - times[0], min(b - a for a, b in zip(times[1:], times[2:])))
"""


def small_inputs() -> Table:
    """A thousand readings. *Compiling* is the command with nothing compiled yet."""
    return list(_rows("small"))


def usual_inputs() -> Table:
    """Ten minutes of a store with 40 shoppers."""
    return list(_rows("usual"))


def tenfold_inputs() -> Table:
    """Ten times the usual input."""
    return list(_rows("tenfold"))


def _rows(size: str) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder, seed = Path(name), fresh_seed()
        print(f"{write_inputs(folder, SIZES[size], seed):,} readings", flush=True)
        for case in cases(SIZES[size]):
            if os.environ.get("RADIOFIX_CASES", "") in case.name:
                yield {"": case.name} | _timed(case, folder, compiling=size == "small")
            elif case.command == "calibrate":
                run_command(case.arguments, folder)


def _timed(case: Case, folder: Path, *, compiling: bool) -> dict[str, str]:
    row = {}
    if compiling:
        with tempfile.TemporaryDirectory() as cache:
            seconds, _ = run_command(case.arguments, folder, NUMBA_CACHE_DIR=cache)
        row["Compiling"] = f"{seconds:.0f} s"
    # Of two runs, the first may have had something left to compile.
    command_s, peak_mb = min(run_command(case.arguments, folder) for _ in range(2))
    line = [sys.executable, "-c", _IN_PYTHON, json.dumps([case.command, case.source, case.options])]
    timed = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    first_s, again_s = map(float, timed.stdout.split())
    row |= {
        "Command": f"{command_s:.1f} s",
        "Peak": f"{peak_mb:,.0f} MB",
        "Python, first": f"{first_s:.1f} s",
        "Again": f"{again_s:.3g} s",
    }
    if case.source and case.source.endswith(".csv"):
        row["Over reading"] = f"{again_s / peers.reading(case.source)(folder):,.0f}"
    if case.peer:
        name, seconds_of = case.peer
        ratio = seconds_of(folder) / again_s
        row |= {"Peer": name, "Its time over ours": f"{ratio:,.{0 if ratio > 10 else 2}f}"}
    print(case.name, *row.values(), sep="  ", file=sys.stderr)
    return row
