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


def walk(xy, cell, way, steps, cell_m, walls):
    """Return where some steps from a cell end, and whether something was in the way."""
    for _ in range(steps):
        target = xy[cell] + cell_m * np.array(WAYS[way])
        there = np.flatnonzero(np.abs(xy - target).max(axis=1) < cell_m / 10)
        if not len(there) or shapely.LineString([xy[cell], target]).intersects(walls):
            return cell, True
        cell = there[0]
    return cell, False


def transitions(xy, cell_m, walls):
    """Return the matrix from each (cell, gait) to each, on one floor of whole cells."""
    moves = np.zeros((len(xy), len(GAITS), len(xy)))
    for cell, (g, gait) in product(range(len(xy)), enumerate(GAITS)):
        if isinstance(gait, str):
            moves[cell, g, cell] = 1
            continue
        cells = gait[0] / np.hypot(*WAYS[gait[1]]) / cell_m
        for steps in (int(cells), int(cells) + 1):
            there, bumped = walk(xy, cell, gait[1], steps, cell_m, walls)
            moves[cell, g, there] += (1 - abs(cells - steps)) * (0.6 if bumped else 1)
    changes = np.array([[gait_change(old, new) for new in GAITS] for old in GAITS])
    return np.einsum("og,cgd->codg", changes, moves).reshape(len(xy) * len(GAITS), -1)


def weigh(expected, levels, model, gap_s, guess, mean, variance):
    """Return each cell's likelihood, best power and that power's variance. NaN is not heard."""
    novelty = min(np.tanh(gap_s / (3.2 * model.hear_rate)), 0.7)
    heard, expected = ~np.isnan(levels), expected + guess
    sigma = np.sqrt(1.15 * (model.shadow_db2 + model.level_db2 + novelty * model.fading_db2))
    residual = (levels - expected)[:, heard]
    scale = np.where(residual > 0, 1.3, 1 / 1.3) / sigma[heard]
    z = residual * scale
    huber = np.where(np.abs(z) < 4, z**2 / 2, 4 * np.abs(z) - 8)
    width = 4.4 * np.sqrt(model.shadow_db2 + model.fading_db2 / 2)
    u = np.clip((expected - model.threshold_dbm)[:, ~heard] / width + 0.5, 0, 1)
    missed = 1 - model.hear_rate * (3 * u**2 - 2 * u**3)
    score = model.hear_rate * 6 * u * (1 - u) / width / missed
    log = novelty * (0.9 * np.log(missed).sum(1) - huber.sum(1))
    slope = (
        novelty * ((z.clip(-4, 4) * scale).sum(1) - 0.9 * score.sum(1)) + (mean - guess) / variance
    )
    curvature = novelty * ((scale**2).sum(1) + 0.9 * (score**2).sum(1)) + 1 / variance
    log += slope**2 / curvature / 2
    return np.exp(log - log.max()), guess + slope / curvature, np.mean(1 / curvature)


def track(xy, prior, matrix, expected, seconds, model):
    """Return the filtered and the smoothed mean for each second. A silent second is None."""
    beliefs, likelihoods = [], []
    power, power_db2, gap_s = model.power_db, model.power_db2, np.inf
    for levels in seconds:
        belief = beliefs[-1] @ matrix if beliefs else np.outer(prior, FIRST_GUESS).ravel()
        likelihood = np.ones(len(xy))
        if levels is not None:
            lasting, guess = min(power_db2 + 0.15 * gap_s, model.power_db2), power
            for _ in range(1 if beliefs else 3):
                likelihood, best, within = weigh(
                    expected, levels, model, gap_s, guess, power, lasting + 7
                )
                guess = best[likelihood.argmax()]
            weight = belief.reshape(len(xy), -1).sum(axis=1) * likelihood
            mean, gain = np.average(best, weights=weight), lasting / (lasting + 7)
            between = np.average((best - mean) ** 2, weights=weight)
            power, gap_s = power + gain * (mean - power), 0
            power_db2 = lasting * (1 - gain) + gain**2 * (within + between)
        gap_s += 1
        likelihoods.append(np.repeat(likelihood, len(GAITS)))
        beliefs.append(belief * likelihoods[-1] / (belief @ likelihoods[-1]))
    worths = [np.ones(len(matrix))]
    for likelihood in likelihoods[:0:-1]:
        worths.insert(0, matrix @ (likelihood * worths[0]))
    places = np.repeat(xy, len(GAITS), axis=0)
    return [
        np.array([np.average(places, axis=0, weights=weight) for weight in weights])
        for weights in (beliefs, np.multiply(beliefs, worths))
    ]
