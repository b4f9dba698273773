"""Files that are being written, and must not outlive the writing.

A writer holds a lock on its draft, which the system takes away however the process ends. So a
draft that can be locked was left by a run that was killed.
"""

import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_ANY_DRAFT = f".radiofix-{'[0-9a-f]' * 12}.part"
_drafts: set[Path] = set()
_lock = threading.Lock()


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """Make a hidden file, and remove it in the end unless it has been renamed."""
    for left_over in target.parent.glob(_ANY_DRAFT):
        with suppress(OSError), _locked(left_over, wait=False):
            left_over.unlink()
    with ExitStack() as stack:
        while True:
            draft = target.with_name(f".radiofix-{secrets.token_hex(6)}.part")
            stack.callback(_discard, draft)
            with _lock:
                _drafts.add(draft)
                draft.touch(exist_ok=False)
            with suppress(OSError):  # Where nothing can be locked, nothing is cleared either.
                stack.enter_context(_locked(draft, wait=True))
            if draft.exists():  # Another run may have cleared it before it was locked.
                break
        yield draft


def abandon_drafts() -> None:
    """Remove every draft, from any thread, and allow no more: the process is about to end."""
    _lock.acquire()
    for draft in _drafts:
        draft.unlink(missing_ok=True)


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
    with _lock:
        _drafts.discard(draft)
        draft.unlink(missing_ok=True)
