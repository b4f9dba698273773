"""The default tracker as a textbook hidden Markov model: dense matrices, and docs/tracker.md."""

from itertools import product

import numpy as np
import shapely

WAYS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
GAITS = ["parked", "pausing", *product((0.4, 1.2), range(8))]
FIRST_GUESS = np.array([0.15, 0.15] + [0.7 / 16] * 16)


def gait_change(old, new):
    if old == "parked":
        return {"parked": 1 - 1 / 150, "pausing": 0}.get(new, 1 / 150 / 16)
    if old == "pausing":
        return {"parked": 0.02, "pausing": 0.78}.get(new, 0.2 / 16)
    if new in ("parked", "pausing"):
        return (new == "pausing") / 40
    if old[0] != new[0]:
        return 0.02 * (old[1] == new[1])
    turn = (new[1] - old[1]) % 8
    return 0.02 / 8 + {0: 1 - 0.06 - 0.02 - 0.02 - 1 / 40, 1: 0.03, 7: 0.03}.get(turn, 0)


def walk(xy, cell, ways, cell_m, walls):
    """Return where some steps from a cell end, and whether something was in the way."""
    for way in ways:
        target = xy[cell] + cell_m * np.array(way)
        there = np.flatnonzero(np.abs(xy - target).max(axis=1) < cell_m / 10)
        if not len(there) or shapely.LineString([xy[cell], target]).intersects(walls):
            return cell, True
        cell = there[0]
    return cell, False


def by_gaits(xy, cell_m, walls):
    """Return the matrix from each (cell, gait) to each, on one floor of whole cells."""
    moves = np.zeros((len(xy), len(GAITS), len(xy)))
    for cell, (g, gait) in product(range(len(xy)), enumerate(GAITS)):
        if isinstance(gait, str):
            moves[cell, g, cell] = 1
            continue
        cells = gait[0] / np.hypot(*WAYS[gait[1]]) / cell_m
        for steps in (int(cells), int(cells) + 1):
            there, bumped = walk(xy, cell, [WAYS[gait[1]]] * steps, cell_m, walls)
            moves[cell, g, there] += (1 - abs(cells - steps)) * (0.6 if bumped else 1)
    changes = np.array([[gait_change(old, new) for new in GAITS] for old in GAITS])
    return np.einsum("og,cgd->codg", changes, moves).reshape(len(xy) * len(GAITS), -1)


def by_step(xy, cell_m, walls, step):
    """As `by_gaits`, for a measured step. The modes are guesses at its error."""
    turns = [np.exp(1j * np.radians(side * angle)) for angle in (5, 11, 18, 28) for side in (1, -1)]
    errors = [1, 1, *(scale * turn for scale in (0.9, 1.1) for turn in turns)]
    moves = np.zeros((len(xy), len(errors), len(xy)))
    for cell, (g, error) in product(range(len(xy)), enumerate(errors)):
        moved = complex(*step) * error / cell_m
        moved = np.array([moved.real, moved.imag])
        for end in np.floor(moved) + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]):
            line = np.linspace((0, 0), end, int(np.abs(end).max()) + 1).round()
            there, bumped = walk(xy, cell, np.diff(line, axis=0), cell_m, walls)
            moves[cell, g, there] += np.prod(1 - np.abs(moved - end)) * (0.2 if bumped else 1)
    changes = 0.97 * np.eye(len(errors)) + 0.03 * FIRST_GUESS
    return np.einsum("og,cgd->codg", changes, moves).reshape(len(xy) * len(errors), -1)


def of_scan(xy, places, weights, fullness, gap_s, usual_error_m):
    """Return each cell's likelihood, given the surveyed places that a scan is like."""
    distance2 = ((xy[:, None] - places) ** 2).sum(axis=2) / (1.5 * usual_error_m) ** 2
    return (1e-6 + (1 + distance2) ** -2.0 @ weights) ** (3.5 * fullness * np.tanh(gap_s / 2))


def of_levels(expected, levels, model, gap_s, guess, mean, variance):
    """Return each cell's likelihood, best power and that power's variance. NaN is not heard."""
    tempering = min(np.tanh(gap_s / (3.2 * model.hear_rate)), 0.7)
    heard, expected = ~np.isnan(levels), expected + guess
    sigma = np.sqrt(1.15 * (model.shadow_db2 + model.level_db2 + tempering * model.fading_db2))
    residual = (levels - expected)[:, heard]
    scale = np.where(residual > 0, 1.3, 1 / 1.3) / sigma[heard]
    z = residual * scale
    huber = np.where(np.abs(z) < 4, z**2 / 2, 4 * np.abs(z) - 8)
    width = 4.4 * np.sqrt(model.shadow_db2 + model.fading_db2 / 2)
    u = np.clip((expected - model.threshold_dbm)[:, ~heard] / width + 0.5, 0, 1)
    missed = 1 - model.hear_rate * (3 * u**2 - 2 * u**3)
    score = model.hear_rate * 6 * u * (1 - u) / width / missed
    log = tempering * (0.9 * np.log(missed).sum(1) - huber.sum(1))
    slope = tempering * ((z.clip(-4, 4) * scale).sum(1) - 0.9 * score.sum(1))
    slope += (mean - guess) / variance
    curvature = tempering * ((scale**2).sum(1) + 0.9 * (score**2).sum(1)) + 1 / variance
    log += slope**2 / curvature / 2
    return np.exp(log - log.max()), guess + slope / curvature, np.mean(1 / curvature)


def forward(prior, matrices, scans, levels, expected, model):
    """Return each second's belief and emission. The power is learned from the belief as it goes.

    Each second has the transition into it, the likelihood of any scan, and its levels or None.
    """
    beliefs, emissions = [], []
    power, power_db2, gap_s = model.power_db, model.power_db2, np.inf
    for matrix, emission, heard in zip(matrices, scans, levels, strict=True):
        belief = beliefs[-1] @ matrix if beliefs else np.outer(prior, FIRST_GUESS).ravel()
        if heard is not None:
            lasting, guess = min(power_db2 + 0.15 * gap_s, model.power_db2), power
            for _ in range(1 if beliefs else 3):
                own, best, within = of_levels(
                    expected, heard, model, gap_s, guess, power, lasting + 7
                )
                guess = best[own.argmax()]
            emission = emission * own
            weight = belief.reshape(len(prior), -1).sum(axis=1) * emission
            mean, gain = np.average(best, weights=weight), lasting / (lasting + 7)
            between = np.average((best - mean) ** 2, weights=weight)
            power, gap_s = power + gain * (mean - power), 0
            power_db2 = lasting * (1 - gain) + gain**2 * (within + between)
        gap_s += 1
        emissions.append(np.repeat(emission, len(GAITS)))
        beliefs.append(belief * emissions[-1] / (belief @ emissions[-1]))
    return beliefs, emissions


def mean_at(second, last, xy, matrices, beliefs, emissions):
    """Return the posterior mean at one second, given all seconds up to the last."""
    beta = np.ones(len(beliefs[0]))
    for later in range(last, second, -1):
        beta = matrices[later] @ (emissions[later] * beta)
    return np.average(np.repeat(xy, len(GAITS), axis=0), axis=0, weights=beliefs[second] * beta)
