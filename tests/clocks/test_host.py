import time

import pytest

from radiofix.clocks.host import HostClock

NOW, YEAR_S, DAY_S = 1.8e9, 365 * 86_400, 86_400


@pytest.fixture
def host(monkeypatch):
    host = {"ran": 0.0, "error": 0.0}
    monkeypatch.setattr(time, "monotonic", lambda: host["ran"])
    monkeypatch.setattr(time, "time", lambda: NOW + host["ran"] + host["error"])
    return host


def errors(clock, host, seconds, step=1):
    shown = []
    for _ in range(seconds // step):
        host["ran"] += step
        shown.append(clock.now() - NOW - host["ran"])
    return shown


@pytest.mark.parametrize("step_s", [1, -1, -3600, 50 * YEAR_S, -50 * YEAR_S])
def test_a_step_is_followed_only_once_it_has_lasted(host, step_s):
    clock, host["error"] = HostClock(), step_s
    assert errors(clock, host, 2) == [0, 0]
    host["error"] = 0
    assert errors(clock, host, 9) == [0] * 9
    host["error"] = step_s
    assert errors(clock, host, 5) == [0, 0, 0, step_s, step_s]


def test_probation_adds_up_over_restarts(host):
    saved, host["error"] = HostClock(DAY_S).saved(), YEAR_S
    for believed in (False, False, True):
        clock = HostClock(DAY_S, saved)
        assert (errors(clock, host, 10 * 3600, step=60)[-1] > YEAR_S / 2) == believed
        saved = clock.saved()
        host["ran"] += 14 * 3600
