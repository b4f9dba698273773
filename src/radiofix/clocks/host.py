"""This machine's clock, which can be set wrong at any moment and set right at the next."""

import threading
import time
from collections.abc import Sequence

CONFIRM_AFTER_S = 3.0  # how long a step of any clock must last before it is believed
_SLEW_S = 0.25  # A smaller difference is NTP's steering, and is followed at once.


class HostClock:
    """The host's time, carried on by the running time. A step counts only once it has lasted.

    The time for which the program was stopped is such a step too.
    """

    def __init__(
        self, patience_s: float = CONFIRM_AFTER_S, saved: Sequence[float] | None = None
    ) -> None:
        self._patience_s, self._lock = patience_s, threading.Lock()
        # The time, and the host's own with how long it has kept to it.
        self._time, self._shown, self._lasted_s = saved or self.at(time.time())
        self._looked = time.monotonic()

    @staticmethod
    def at(seconds: float) -> list[float]:
        """Return the state of a clock that was last seen at a time."""
        return [seconds, seconds, 0.0]

    def now(self) -> float:
        with self._lock:
            looked, shown = time.monotonic(), time.time()
            ran_s, self._looked = looked - self._looked, looked
            step_s = abs(shown - self._shown - ran_s)
            # Short stops add to a step that is not yet confirmed, and do not make it a new one.
            is_same = step_s < abs(self._shown - self._time) / 2
            self._lasted_s = self._lasted_s + ran_s if is_same else 0.0
            self._time, self._shown = self._time + ran_s, shown
            if abs(shown - self._time) < _SLEW_S or self._lasted_s >= self._patience_s:
                self._time, self._lasted_s = shown, 0.0
            return self._time

    def saved(self) -> list[float]:
        return [self.now(), self._shown, self._lasted_s]
