"""Files and folders that are being written, and must not outlive the writing."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_drafts: set[Path] = set()
_lock = threading.Lock()


@contextmanager
def draft_beside(target: Path, make: Callable[[Path], object]) -> Iterator[Path]:
    """Make a hidden file or folder, and remove it in the end unless it has been renamed."""
    draft = target.with_name(f".radiofix-{secrets.token_hex(6)}.part")
    try:
        with _lock:
            _drafts.add(draft)
            make(draft)
        yield draft
    finally:
        with _lock:
            _drafts.discard(draft)
            _remove(draft)


def abandon_drafts() -> None:
    """Remove every draft, from any thread, and allow no more: the process is about to end."""
    _lock.acquire()
    for draft in _drafts:
        _remove(draft)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        # Under another name, no thread can add to it while it is being emptied.
        shutil.rmtree(draft.rename(draft.with_suffix(".gone")), ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)
