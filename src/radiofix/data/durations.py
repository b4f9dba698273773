"""Lengths of time as people type them."""

import math
import re
from datetime import timedelta

from radiofix.errors import InputError

Duration = float | str | timedelta

_SECONDS = {"": 1.0, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SHORTEST_S = 1e-3
_LONGEST_S = 366 * 86400.0
LONGEST_LAG_S = 3600.0


def seconds(duration: Duration, name: str) -> float:
    """Return a duration such as `2.5`, `"500ms"` or `"10m"` in seconds."""
    if isinstance(duration, timedelta):
        value = duration.total_seconds()
    elif isinstance(duration, str):
        match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", duration.lower())
        value = float(match[1]) * _SECONDS.get(match[2], math.nan) if match else math.nan
    else:
        value = float(duration)
    if not _SHORTEST_S <= value <= _LONGEST_S:
        raise InputError(
            f"{name} is {duration!r}. Give a time between 1ms and 366d, such as 500ms, 2s or 10m."
        )
    return value


def lag_seconds(lag: Duration | None) -> float:
    """Return a lag in the whole seconds that the tracker works in. It may be zero."""
    is_none = not lag or (isinstance(lag, str) and re.fullmatch(r"\s*0+\.?0*\s*[a-z]*\s*", lag))
    if (value := 0.0 if is_none or lag is None else seconds(lag, "--lag")) > LONGEST_LAG_S:
        raise InputError(f"--lag is {lag!r}. The limit is 1h. A recording has all of its future.")
    return float(math.floor(value))
