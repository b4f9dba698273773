import signal
import subprocess
import sys

import pytest

from radiofix.io.output import whole_file

WRITER = """
import sys
from pathlib import Path
from radiofix.io.drafts import draft_beside

with draft_beside(Path(sys.argv[1])), draft_beside(Path(sys.argv[1])) as d:
    d.write_text("personal")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
def test_the_next_run_clears_what_a_killed_one_left_and_nothing_else(tmp_path):
    def left_by_a_run():
        with whole_file(tmp_path / "other.csv") as file:
            file.write(b"1")
        return len([*tmp_path.glob(".radiofix-*")])

    (tmp_path / ".radiofix-notes.part").touch()
    line = [sys.executable, "-c", WRITER, tmp_path / "track.csv"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert left_by_a_run() == 3
        writer.send_signal(signal.SIGKILL)
    assert left_by_a_run() == 1
