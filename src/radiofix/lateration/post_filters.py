"""The lateration paper's three smoothers (section 4.3), for uneven times and in linear time.

Each takes values at `known` moments and returns their smoothed course at `asked` moments, stay
by stay. Where no known moment is within `reach_s`, its answer means nothing.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from radiofix.data.durations import seconds
from radiofix.data.fixes import Fixes, Moments
from radiofix.errors import InputError, suggestion
from radiofix.kernels.arrays import Floats, Ints, owners_of, starts_of
from radiofix.kernels.compiled import kernel, vector_kernel

NEAREST_WITHIN_S = 10.0
_TAYLOR_TERMS = 12
_TAIL_SIGMAS = 7.0
_HIGHEST_DEGREE = 5


class Smoother(Protocol):
    @property
    def reach_s(self) -> float: ...

    def __call__(self, known: Moments, values: Floats, asked: Moments) -> Floats: ...


@dataclass(frozen=True, slots=True)
class Ema:
    """x'_i = alpha x_i + (1 - alpha) x'_(i-1), held until the next value. It never looks ahead."""

    alpha: float = 0.5
    reach_s: float = NEAREST_WITHIN_S

    def __call__(self, known: Moments, values: Floats, asked: Moments) -> Floats:
        return _ema(known.starts, known.time, values, asked.starts, asked.time, self.alpha)


@dataclass(frozen=True, slots=True)
class Gaussian:
    """The mean with weights exp(-(t_j - t)² / 2 sigma²): equation 6."""

    sigma_s: float = 5.0

    @property
    def reach_s(self) -> float:
        return 4 * self.sigma_s

    def __call__(self, known: Moments, values: Floats, asked: Moments) -> Floats:
        weighted = np.column_stack((values, np.ones(len(values))))
        sums = _gauss(known.starts, known.time, weighted, asked.starts, asked.time, self.sigma_s)
        return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)


@dataclass(frozen=True, slots=True)
class SavitzkyGolay:
    """The value at t of a polynomial fitted to the window about t.

    Beside a gap a polynomial shoots off, so the degree drops until the fit at t is no noisier
    than a single value.
    """

    window_s: float = 50.0
    degree: int = 3

    @property
    def reach_s(self) -> float:
        return self.window_s / 2

    def __call__(self, known: Moments, values: Floats, asked: Moments) -> Floats:
        return _local_polynomial(
            known.starts, known.time, values, asked.starts, asked.time, self.reach_s, self.degree
        )


def smoother_named(text: str) -> Smoother:
    """Read `ema[:ALPHA]`, `gaussian[:SIGMA]` or `savgol[:WINDOW[:DEGREE]]`."""
    match text.lower().split(":"):
        case ["ema"]:
            return Ema()
        case ["ema", alpha] if alpha.replace(".", "", 1).isdecimal() and 0 < float(alpha) <= 1:
            return Ema(float(alpha))
        case ["gaussian"]:
            return Gaussian()
        case ["gaussian", sigma]:
            return Gaussian(seconds(sigma, "The Gaussian's sigma"))
        case ["savgol"]:
            return SavitzkyGolay()
        case ["savgol", window]:
            return SavitzkyGolay(seconds(window, "The window"))
        case ["savgol", window, degree] if degree.isdecimal() and int(degree) <= _HIGHEST_DEGREE:
            return SavitzkyGolay(seconds(window, "The window"), int(degree))
    raise InputError(
        f"There is no smoother {text!r}.{suggestion(text, ['ema', 'gaussian', 'savgol'])} "
        "Use ema, gaussian or savgol, or give settings: ema:0.5 (above 0, up to 1), gaussian:5s, "
        f"savgol:50s:3 (degree up to {_HIGHEST_DEGREE})."
    )


@kernel
def _ema(
    starts: Ints, time: Floats, values: Floats, at_starts: Ints, at: Floats, alpha: float
) -> Floats:
    out, state = np.zeros((len(at), values.shape[1])), np.zeros(values.shape[1])
    for stay in range(len(starts) - 1):
        i = first = starts[stay]
        for k in range(at_starts[stay], at_starts[stay + 1]):
            while i < starts[stay + 1] and (time[i] <= at[k] or i == first):
                for c in range(len(state)):
                    before = state[c] if i > first else values[i, c]
                    state[c] = alpha * values[i, c] + (1 - alpha) * before
                i += 1
            for c in range(len(state)):
                out[k, c] = state[c]
    return out


@vector_kernel
def _gauss(
    starts: Ints, time: Floats, values: Floats, at_starts: Ints, at: Floats, sigma_s: float
) -> Floats:
    """Sum the values with Gaussian weights, at a cost that does not grow with their density.

    Values are gathered in bins one sigma wide. For a value d sigmas from its bin's centre and a
    time u sigmas from it, the weight is exp(-u²/2) exp(-d²/2) exp(u d); the Taylor series of the
    last factor separates u from d, so each bin is summed once.
    """
    columns = values.shape[1]
    out, powers = np.zeros((len(at), columns)), np.ones(_TAYLOR_TERMS)
    centre, moments = np.empty(len(time)), np.empty((len(time), columns, _TAYLOR_TERMS))
    for stay in range(len(starts) - 1):
        bins = 0
        for i in range(starts[stay], starts[stay + 1]):
            if bins == 0 or time[i] > centre[bins - 1] + sigma_s / 2:
                centre[bins], moments[bins] = time[i] + sigma_s / 2, 0.0
                bins += 1
            d = (time[i] - centre[bins - 1]) / sigma_s
            term = math.exp(-d * d / 2)
            for p in range(_TAYLOR_TERMS):
                for c in range(columns):
                    moments[bins - 1, c, p] += term * values[i, c]
                term *= d / (p + 1)
        low = 0
        for k in range(at_starts[stay], at_starts[stay + 1]):
            while low < bins and centre[low] < at[k] - _TAIL_SIGMAS * sigma_s:
                low += 1
            for b in range(low, bins):
                u = (at[k] - centre[b]) / sigma_s
                if u < -_TAIL_SIGMAS:
                    break
                powers[0] = math.exp(-u * u / 2)
                for p in range(1, _TAYLOR_TERMS):
                    powers[p] = powers[p - 1] * u
                for c in range(columns):
                    total = 0.0
                    for p in range(_TAYLOR_TERMS):
                        total += powers[p] * moments[b, c, p]
                    out[k, c] += total
    return out


@kernel
def _local_polynomial(
    starts: Ints,
    time: Floats,
    values: Floats,
    at_starts: Ints,
    at: Floats,
    half_s: float,
    degree: int,
) -> Floats:
    """Slide the normal equations' sums along, starting afresh before their rounding grows."""
    out = np.zeros((len(at), values.shape[1]))
    sums = np.zeros((2 * degree + 1, 1 + values.shape[1]))  # of s^p, then of s^p times each value
    work = np.empty((degree + 2 + values.shape[1], degree + 1))
    for stay in range(len(starts) - 1):
        low = high = starts[stay]
        origin = -math.inf
        for k in range(at_starts[stay], at_starts[stay + 1]):
            afresh = at[k] - origin > half_s / 4
            while low < starts[stay + 1] and time[low] < at[k] - half_s:
                if low < high and not afresh:
                    _accumulate(sums, (time[low] - origin) / half_s, values[low], -1.0)
                low += 1
            if afresh or low >= high:
                origin, high, sums[:] = at[k] + half_s / 4, low, 0.0
            while high < starts[stay + 1] and time[high] <= at[k] + half_s:
                _accumulate(sums, (time[high] - origin) / half_s, values[high], 1.0)
                high += 1
            _evaluate(sums, (at[k] - origin) / half_s, work, out[k])
    return out


@kernel
def _accumulate(sums: Floats, s: float, value: Floats, sign: float) -> None:
    term = sign
    for p in range(len(sums)):
        sums[p, 0] += term
        for c in range(len(value)):
            sums[p, c + 1] += term * value[c]
        term *= s


@kernel
def _evaluate(sums: Floats, s: float, work: Floats, out: Floats) -> None:
    """Add the fit's value at s to `out`, one degree at a time.

    `work` becomes the Cholesky factor of the normal matrix, with the powers of s and the right-hand
    sides as further rows; those rows then hold coordinates in an orthonormal polynomial basis.
    """
    terms = work.shape[1]
    leverage = 0.0
    for p in range(terms):
        for row in range(p, len(work)):
            if row < terms:
                entry = sums[row + p, 0]
            else:
                entry = s**p if row == terms else sums[p, row - terms]
            for q in range(p):
                entry -= work[row, q] * work[p, q]
            if row == p and entry <= 1e-9 * sums[0, 0]:
                return
            work[row, p] = math.sqrt(entry) if row == p else entry / work[p, p]
        leverage += work[terms, p] ** 2
        if leverage > 1 + 1e-6:
            return
        for c in range(len(out)):
            out[c] += work[terms, p] * work[terms + 1 + c, p]


def nearest_fix(fixes: Fixes, asked: Moments, *, live: bool) -> Fixes:
    """Answer with the stay's nearest fix within 10 s; live, its latest."""
    return fixes.taken(fixes.moments.nearest(asked, NEAREST_WITHIN_S, live=live), asked)


def smoothed(fixes: Fixes, asked: Moments, smoother: Smoother, *, live: bool) -> Fixes:
    """Evaluate a smoother at the asked times. Floors vote, with the same weights."""
    answered = fixes.floor >= 0
    stays = len(asked.starts) - 1
    sizes = np.bincount(owners_of(fixes.moments.starts)[answered], minlength=stays)
    known = Moments(fixes.moments.time[answered], starts_of(sizes))
    floors = np.flatnonzero(np.bincount(fixes.floor[answered], minlength=1)).astype(np.int32)
    values = fixes.xy[answered]
    if len(floors) > 1:
        values = np.column_stack((values, fixes.floor[answered, None] == floors))
    course = smoother(known, values, asked)
    near = known.nearest(asked, smoother.reach_s, live=live) >= 0
    floor = np.full(len(near), -1, np.int32)
    floor[near] = floors[course[near, 2:].argmax(axis=1) if len(floors) > 1 else slice(1)]
    return Fixes.of(asked, np.where(near[:, None], course[:, :2], np.nan), floor)
