"""How radiofix tells its user that something is wrong."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_quiet = ContextVar("quiet", default=False)
log = logging.getLogger("radiofix")
log.addFilter(lambda record: record.levelno >= logging.ERROR or not _quiet.get())


class InputError(ValueError):
    """The user's mistake. The message says where, what was found and what to do next."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back this thread's warnings about trial runs on parts of the input."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" when a known name is close, else nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def and_others(names: Sequence[str]) -> str:
    return names[0] + (f" and {counted(len(names) - 1, 'other')}" if names[1:] else "")
