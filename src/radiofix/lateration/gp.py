"""One link's signal strength over time, as a Gaussian process (section 5 of the lateration paper).

The exponential kernel is Markov and the same in both directions of time. So one Kalman pass
forward and one backward give the exact posterior and likelihood in O(n).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from radiofix.errors import InputError
from radiofix.kernels.arrays import Floats, Ints
from radiofix.kernels.compiled import kernel

# Length scale (s), signal variance and noise variance (dB²). Whole dBm alone leave 1/12 dB².
# A walker needs seconds to change a link; a shorter scale would pass noise off as signal.
_FIT_START = (10.0, 25.0, 16.0)
_FIT_BOUNDS = ((3.0, 3600.0), (0.1, 1000.0), (1 / 12, 1000.0))
_FEWEST_TO_FIT = 10


class Posterior(NamedTuple):
    """The noise-free level at each asked time."""

    mean_dbm: Floats
    variance_db2: Floats


@dataclass(frozen=True, slots=True, kw_only=True)
class ExponentialGP:
    """k(t, t') = signal_db2 * exp(-|t - t'| / scale_s), about the link's own mean level.

    Each reading adds independent noise of variance `noise_db2` (equation 7).
    """

    scale_s: float = _FIT_START[0]
    signal_db2: float = _FIT_START[1]
    noise_db2: float = _FIT_START[2]

    def __post_init__(self) -> None:
        if not all(0 < value < math.inf for value in self.parameters):
            raise InputError(f"A GP's length scale and variances must be positive: {self}")

    @property
    def parameters(self) -> tuple[float, float, float]:
        return float(self.scale_s), float(self.signal_db2), float(self.noise_db2)

    @property
    def lone_variance_db2(self) -> float:
        """The variance that a single reading leaves at its own time."""
        return self.signal_db2 * self.noise_db2 / (self.signal_db2 + self.noise_db2)

    @classmethod
    def fit(cls, time_s: ArrayLike, rssi_dbm: ArrayLike) -> Self:
        """Maximise the likelihood of one link's readings."""
        time, rssi = _series(time_s, rssi_dbm)
        return cls.fit_links(np.array([0, len(time)]), time, rssi)

    @classmethod
    def fit_links(cls, starts: Ints, time_s: Floats, rssi_dbm: Floats) -> Self:
        """Maximise, by L-BFGS, the joint likelihood of many links that lie end to end."""
        from scipy.optimize import minimize

        sizes = np.diff(starts)
        # A lone reading equals its link's mean, which would pass for a noise of zero.
        informative = int(sizes[sizes > 1].sum())
        if informative < _FEWEST_TO_FIT:
            return cls()

        def cost(logs: Floats) -> tuple[float, Floats]:
            scale, signal, noise = np.exp(logs)
            value, gradient = _log_likelihood(starts, time_s, rssi_dbm, (scale, signal, noise), 2)
            return -value / informative, -gradient / informative

        bounds = [(math.log(low), math.log(high)) for low, high in _FIT_BOUNDS]
        best = minimize(cost, np.log(_FIT_START), jac=True, method="L-BFGS-B", bounds=bounds)
        scale, signal, noise = np.exp(best.x).tolist()
        return cls(scale_s=scale, signal_db2=signal, noise_db2=noise)

    def log_likelihood(self, time_s: ArrayLike, rssi_dbm: ArrayLike) -> float:
        time, rssi = _series(time_s, rssi_dbm)
        return _log_likelihood(np.array([0, len(time)]), time, rssi, self.parameters, 1)[0]

    def predict(self, time_s: ArrayLike, rssi_dbm: ArrayLike, at_s: ArrayLike) -> Posterior:
        """Return the mean and variance at any times, given one link's readings."""
        time, rssi = _series(time_s, rssi_dbm)
        at = np.array(at_s, np.float64, ndmin=1)
        if at.ndim != 1 or not np.isfinite(at).all():
            raise InputError("The asked times must be a flat list of finite numbers.")
        return Posterior(*posterior(time, rssi, at, self.parameters))


def _series(time_s: ArrayLike, rssi_dbm: ArrayLike) -> tuple[Floats, Floats]:
    time, rssi = np.array(time_s, np.float64), np.array(rssi_dbm, np.float64)
    if time.ndim != 1 or time.shape != rssi.shape or not len(time):
        raise InputError(f"A link needs a level for each time, not {rssi.shape} for {time.shape}.")
    if not (np.isfinite(time).all() and np.isfinite(rssi).all()):
        raise InputError("A link's times and levels must be finite.")
    if (time[1:] < time[:-1]).any():
        order = np.argsort(time, kind="stable")
        return time[order], rssi[order]
    return time, rssi


@kernel
def _observe(mean: float, variance: float, level: float, noise: float) -> tuple[float, float]:
    gain = variance / (variance + noise)
    return mean + gain * (level - mean), gain * noise


@kernel
def _age(mean: float, variance: float, decay: float, signal: float) -> tuple[float, float]:
    return decay * mean, signal + decay * decay * (variance - signal)


@kernel
def posterior(
    time: Floats, rssi: Floats, at: Floats, parameters: tuple[float, float, float]
) -> tuple[Floats, Floats]:
    """Return the mean and variance at `at`. `time` is in order; `at` is fastest when it is."""
    scale, signal, noise = parameters
    n, prior, rate = len(time), rssi.mean(), 1 / scale
    decay = np.ones(n + 1)
    for i in range(1, n):
        decay[i] = math.exp((time[i - 1] - time[i]) * rate)
    # What the readings up to each one say, and those from it on. One loop lets the two overlap.
    past, future = np.empty((n, 2)), np.empty((n, 2))
    forward = backward = (0.0, signal)
    for i in range(n):
        j = n - 1 - i
        forward = _observe(*_age(*forward, decay[i], signal), rssi[i] - prior, noise)
        backward = _observe(*_age(*backward, decay[j + 1], signal), rssi[j] - prior, noise)
        past[i, 0], past[i, 1] = forward
        future[j, 0], future[j, 1] = backward
    mean, variance = np.empty(len(at)), np.empty(len(at))
    i = 0
    for k in range(len(at)):
        if i > 0 and time[i - 1] > at[k]:
            i = int(np.searchsorted(time, at[k]))
        while i < n and time[i] <= at[k]:
            i += 1
        forward = backward = (0.0, signal)
        if i > 0:
            since = math.exp((time[i - 1] - at[k]) * rate)
            forward = _age(past[i - 1, 0], past[i - 1, 1], since, signal)
        if i < n:
            until = math.exp((at[k] - time[i]) * rate)
            backward = _age(future[i, 0], future[i, 1], until, signal)
        # Precisions add, less the prior's, which both sides have counted.
        share = 1 / (forward[1] + backward[1] - forward[1] * backward[1] / signal)
        mean[k] = prior + (forward[0] * backward[1] + backward[0] * forward[1]) * share
        variance[k] = forward[1] * backward[1] * share
    return mean, variance


@kernel
def _log_likelihood(
    starts: Ints, time: Floats, rssi: Floats, parameters: tuple[float, float, float], fewest: int
) -> tuple[float, Floats]:
    """Return the log likelihood of the links with `fewest` readings or more, and its gradient.

    The gradient is by the parameters' logarithms, carried through the filter beside its state.
    """
    scale, signal, noise = parameters
    total, gradient = 0.0, np.zeros(3)
    d_mean, d_variance = np.zeros(3), np.zeros(3)
    for link in range(len(starts) - 1):
        first, end = starts[link], starts[link + 1]
        if end - first < fewest:
            continue
        prior, mean, variance = rssi[first:end].mean(), 0.0, signal
        for i in range(first, end):
            lag = (time[i] - time[i - 1]) / scale if i > first else 0.0
            decay = math.exp(-lag) if i > first else 0.0
            mean, variance = _age(mean, variance, decay, signal)
            surprise, inverse = rssi[i] - prior - mean, 1 / (variance + noise)
            total += (math.log(inverse / math.tau) - surprise**2 * inverse) / 2
            gain = variance * inverse
            for p in range(3):
                dm, dv, dn = decay * d_mean[p], decay**2 * d_variance[p], 0.0
                if p == 0:
                    dm, dv = dm + lag * mean, dv + 2 * lag * (variance - signal)
                elif p == 1:
                    dv += (1 - decay**2) * signal
                else:
                    dn = noise
                spread = (surprise**2 * inverse - 1) * (dv + dn) / 2
                gradient[p] += (surprise * dm + spread) * inverse
                d_gain = (dv - gain * (dv + dn)) * inverse
                d_mean[p] = (1 - gain) * dm + d_gain * surprise
                d_variance[p] = d_gain * noise + gain * dn
            mean, variance = _observe(mean, variance, rssi[i] - prior, noise)
    return total, gradient
