"""When devices send."""

import numpy as np

from radiofix.kernels.arrays import Floats

PHONE_PACKETS_PER_S = 0.6
_BURST_PACKETS = 3.0
_WITHIN_BURST_S = (0.02, 0.12)
_DOZE_CHANCE = 0.03
_DOZE_S = (30.0, 100.0)
_PAUSE_SPREAD = 0.8  # of the logarithm


def bursty_times(
    start_s: float,
    end_s: float,
    rng: np.random.Generator,
    *,
    packets_per_s: float = PHONE_PACKETS_PER_S,
) -> Floats:
    """Return a phone's packet times: bursts a few seconds apart, and now and then a long doze."""
    cycle_s = _BURST_PACKETS / packets_per_s
    # A busy phone dozes less, or it could not keep up its rate.
    doze_chance = min(_DOZE_CHANCE, 0.35 * cycle_s / float(np.mean(_DOZE_S)))
    pause_s = (cycle_s - doze_chance * float(np.mean(_DOZE_S))) / (1 - doze_chance)
    runs, now_s = [np.empty(0)], start_s
    while now_s < end_s:
        bursts = int((end_s - now_s) / cycle_s) + 16
        gap_s = pause_s * rng.lognormal(-(_PAUSE_SPREAD**2) / 2, _PAUSE_SPREAD, bursts)
        gap_s = np.where(rng.random(bursts) < doze_chance, rng.uniform(*_DOZE_S, bursts), gap_s)
        sizes = 1 + rng.poisson(_BURST_PACKETS - 1, bursts)
        step_s = rng.uniform(*_WITHIN_BURST_S, sizes.sum())
        step_s[np.cumsum(sizes) - 1] = gap_s
        time_s = now_s + np.cumsum(np.concatenate(([0], step_s)))
        runs.append(time_s[:-1])
        now_s = time_s[-1]
    # Starting just before a burst means that even a short visit sends something.
    time_s = np.concatenate(runs) + rng.uniform(0, min(pause_s, max(end_s - start_s, 0) / 2))
    return time_s[time_s < end_s]


def steady_times(
    start_s: float, end_s: float, rng: np.random.Generator, *, packets_per_s: float = 1.0
) -> Floats:
    """Return a beacon's packet times: evenly paced, each one up to a sixth of a period late."""
    slots = np.arange(rng.random(), (end_s - start_s) * packets_per_s)
    time_s = start_s + (slots + rng.uniform(0, 1 / 6, len(slots))) / packets_per_s
    return time_s[time_s < end_s]
