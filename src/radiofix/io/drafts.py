"""Files and folders that are being written, and must not outlive the writing.

A writer holds a lock on its draft, which the system takes away however the process ends. So a
draft that can be locked was left by a run that was killed.
"""

import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_ANY_DRAFT = f".radiofix-{'[0-9a-f]' * 12}.????"
_drafts: set[Path] = set()
_lock = threading.Lock()


@contextmanager
def draft_beside(target: Path, make: Callable[[Path], object]) -> Iterator[Path]:
    """Make a hidden file or folder, and remove it in the end unless it has been renamed."""
    _clear_left_over(target.parent)
    with ExitStack() as stack:
        while True:
            draft = target.with_name(f".radiofix-{secrets.token_hex(6)}.part")
            stack.callback(_discard, draft)
            with _lock:
                _drafts.add(draft)
                make(draft)
            with suppress(OSError):  # Where nothing can be locked, nothing is cleared either.
                stack.enter_context(_locked(draft, wait=True))
            if draft.exists():  # Another run may have cleared it before it was locked.
                break
        yield draft


def abandon_drafts() -> None:
    """Remove every draft, from any thread, and allow no more: the process is about to end."""
    _lock.acquire()
    for draft in _drafts:
        _remove(draft)


def _clear_left_over(folder: Path) -> None:
    for draft in folder.glob(_ANY_DRAFT):
        with suppress(OSError), _locked(draft, wait=False):
            _remove(draft)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("Windows has no such lock.")
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _discard(draft: Path) -> None:
    with _lock, suppress(FileNotFoundError):
        _drafts.discard(draft)
        _remove(draft)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        # Under another name, no thread can add to it while it is being emptied.
        shutil.rmtree(draft.rename(draft.with_suffix(".gone")), ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)
