"""Slow textbook twins of the kernels. They import nothing from radiofix."""

from collections import defaultdict

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import multivariate_normal


def _covariance(t, u, scale, signal):
    return signal * np.exp(-np.abs(t[:, None] - u) / scale)


def dense_gp(t, y, at, scale, signal, noise):
    full = _covariance(t, t, scale, signal) + noise * np.eye(len(t))
    cross = _covariance(at, t, scale, signal)
    weights = np.linalg.solve(full, cross.T).T
    return y.mean() + weights @ (y - y.mean()), signal - (weights * cross).sum(axis=1)


def dense_log_likelihood(t, y, scale, signal, noise):
    full = _covariance(t, t, scale, signal) + noise * np.eye(len(t))
    return multivariate_normal(np.full(len(t), y.mean()), full).logpdf(y)


def lateration_residuals(theta, anchors_xyz, device_z, rssi, exponent):
    power, x, y = theta
    distance = np.linalg.norm(anchors_xyz - (x, y, device_z), axis=1)
    return rssi - (power - 10 * exponent * np.log10(distance))


def lateration_loss(xy, *problem):
    residuals = lateration_residuals((0, *xy), *problem)
    return ((residuals - residuals.mean()) ** 2).sum()


def scipy_lateration(start, *problem, **options):
    power = lateration_residuals((0, *start), *problem).mean()
    return least_squares(lateration_residuals, (power, *start), args=problem, **options).x[1:]


def ema(t, values, at, alpha):
    used = values[: max(1, (t <= at).sum())]
    weights = alpha * (1 - alpha) ** np.arange(len(used))[::-1]
    weights[0] = (1 - alpha) ** (len(used) - 1)
    return weights @ used


def gaussian(t, values, at, sigma):
    return np.average(values, axis=0, weights=np.exp(-((t - at) ** 2) / (2 * sigma**2)))


def savitzky_golay(t, values, at, window, degree):
    near = np.abs(t - at) <= window / 2
    for terms in range(min(degree + 1, len(set(t[near]))), 0, -1):
        weights = np.linalg.pinv(np.vander((t[near] - at) / window, terms, increasing=True))[0]
        if weights @ weights <= 1 + 1e-6:
            return weights @ values[near]
    raise AssertionError("the window is empty")


def packets_by_id(rows, window):
    """Rows are (time, anchor, rssi, id). Return each packet's time and mean level by anchor."""
    packets = []
    for time, anchor, rssi, name in sorted(rows):
        open_ones = [p for p in packets if p[1] == name and time <= p[0] + window]
        if not open_ones:
            packets.append((time, name, defaultdict(list)))
        (open_ones or packets)[-1][2][anchor].append(rssi)
    return [(time, {a: np.mean(v) for a, v in levels.items()}) for time, _, levels in packets]


def packets_by_time(rows, window):
    """Rows are (time, anchor, rssi). The rule is that of docs/lateration.md, word for word."""
    packets = []
    for time, anchor, rssi in sorted(rows):
        last = packets[-1] if packets else []
        times = [t for t, _, _ in last]
        own = [t for t, a, _ in last if a == anchor]
        if (
            not last
            or time > times[0] + window
            or (own and time - own[0] > 0.05)
            or (
                len({a for _, a, _ in last}) >= 3
                and time > times[-1] + max(0.05, 5 * (times[-1] - times[0]))
            )
        ):
            packets.append([])
        packets[-1].append((time, anchor, rssi))
    return [
        (p[0][0], {a: np.mean([r for _, b, r in p if b == a]) for _, a, _ in p}) for p in packets
    ]
