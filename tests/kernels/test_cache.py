import os
import shutil
import subprocess
import sys
from pathlib import Path

import radiofix

OUTER = """from radiofix.kernels.compiled import kernel
from radiofix.kernels import (
    middle,
)

@kernel
def outer():
    return middle.inner()
"""
MIDDLE = """from radiofix.kernels.compiled import inner_kernel
from radiofix.kernels.constant import VALUE

@inner_kernel
def inner():
    return VALUE
"""
RUN = "from radiofix.kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"


def test_an_edit_two_imports_away_takes_effect_in_a_shared_cache(tmp_path):
    package, cache = tmp_path / "radiofix", tmp_path / "cache"
    shutil.copytree(
        Path(radiofix.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "kernels/outer.py").write_text(OUTER)
    (package / "kernels/middle.py").write_text(MIDDLE)

    def run(value):
        (package / "kernels/constant.py").write_text(f"VALUE = {value}\n")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        line = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(line, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(9)] == [["1", "0"], ["1", "1"], ["9", "0"]]
    assert len(list(cache.rglob("*.nbc"))) == 1
