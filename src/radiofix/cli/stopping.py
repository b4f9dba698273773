"""Stop at once when asked to, whatever a command is in the middle of."""

import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import wraps

from radiofix.io.drafts import abandon_drafts

_SHOW_CURSOR = b"\x1b[?25h\n"  # A progress bar hides it.


def stoppable(command: Callable[..., None]) -> Callable[..., None]:
    """Python handles a signal only between two steps of its main thread, so keep that one idle."""

    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
                signal.signal(getattr(signal, name), _stop)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(command, *arguments, **options)
            while not wait([running], timeout=0.1).done:  # Another thread may get the signal.
                pass
            running.result()

    return run


def _stop(number: int, _: object) -> None:
    try:
        abandon_drafts()
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), _SHOW_CURSOR)
    finally:
        os._exit(128 + number)
