"""Learn the signal model from visits: a censored regression with priors, by Gauss-Newton.

The unknowns are changes to a prior model: the site's level, exponent and slab loss, then each
anchor's level, then each anchor's exponent. Each visit also has its own power, which is
eliminated from the normal equations. An anchor that heard nothing counts as a level below its
threshold; without that, only the lucky weak signals would be fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of
from radiofix.site.layout import Layout
from radiofix.tracker.anchor_status import STUCK, WORKING, AnchorStatus
from radiofix.tracker.observations import Observations
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.signal_model import SignalModel, hearing

_MOST_VISITS, _MOST_LINKS = 2500, 1_500_000
_SITE = 3  # unknowns
_OWN_EXPONENTS_UP_TO = 400  # anchors; with more, the normal equations grow too large for them


@dataclass(frozen=True, slots=True, kw_only=True)
class PlacedLevels:
    """A row for each visit of a stay to a place, however long, so that lingering adds no weight."""

    place: Ints
    xy: Floats  # (visits, 2)
    floor: Codes
    ticks: Floats
    power_db: Floats  # as the tracker judged it
    scatter: Floats  # (visits, 2): the fading's sum of squares, and its degrees of freedom
    level: Floats  # (visits, anchors): the mean, where heard
    weakest: Floats
    heard: Floats  # in how many ticks
    readings: Floats
    listening: Bools

    @property
    def share(self) -> Floats:
        """Visits to one place share its shadows, so together they count once."""
        _, place, crowd = np.unique(self.place, return_inverse=True, return_counts=True)
        return 1 / crowd[place]

    @classmethod
    def of(
        cls,
        observations: Observations,
        working: AnchorStatus,
        xy: Floats,
        floor: Codes,
        place: Ints,
        power_db: Floats | None,
    ) -> Self:
        """Gather placed ticks into visits. Floors below 0 are skipped. A survey gives no powers."""
        ticks, levels = observations.ticks, observations.evidence[0]
        status = working.status[working.row_at(ticks.time)]
        anchors = status.shape[1]
        most = min(_MOST_VISITS, _MOST_LINKS // anchors) * (2 if power_db is None else 1)
        power_db = np.zeros(len(xy)) if power_db is None else power_db
        key = np.unique(place, return_inverse=True)[1] * len(ticks.stays) + observations.stay
        keys, first = np.unique(key, return_index=True)
        chosen = np.flatnonzero(floor[first] >= 0)
        chosen = chosen[:: max(1, -(-len(chosen) // most))]
        visit = np.full(len(keys), len(chosen))  # One more row takes what is left out.
        visit[chosen] = np.arange(len(chosen))
        visit, first, rows = visit[np.searchsorted(keys, key)], first[chosen], len(chosen) + 1
        tick = owners_of(levels.starts)
        owner = np.where(status[tick, levels.source] == STUCK, rows - 1, visit[tick])
        link = owner * anchors + levels.source

        def by_link(values: Floats) -> Floats:
            return np.bincount(link, values, rows * anchors).reshape(rows, anchors).astype(float)

        def mean(values: Floats) -> Floats:
            return np.bincount(visit, values, rows) / np.maximum(count, 1)

        count, heard = np.bincount(visit, minlength=rows), by_link(np.ones(len(link)))
        steady = levels.value - (power_db - mean(power_db)[visit])[tick]
        level = by_link(steady) / np.maximum(heard, 1)
        squares = np.bincount(owner, (steady - level.ravel()[link]) ** 2 * levels.weight, rows)
        weakest = np.full(heard.size, np.inf)
        np.minimum.at(weakest, link, levels.value)
        return cls(
            place=place[first],
            xy=np.column_stack([mean(axis) for axis in xy.T])[:-1],
            floor=floor[first],
            ticks=count[:-1].astype(np.float64),
            power_db=mean(power_db)[:-1],
            scatter=np.column_stack((squares, np.maximum(heard - 1, 0).sum(axis=1)))[:-1],
            level=level[:-1],
            weakest=weakest.reshape(heard.shape)[:-1],
            heard=heard[:-1],
            readings=by_link(levels.weight)[:-1],
            listening=status[first] == WORKING,
        )


class Fit(NamedTuple):
    model: SignalModel
    power_db: Floats  # of each visit


def working_residuals(
    visits: PlacedLevels,
    model: SignalModel,
    expected: Floats,
    shadow_db2: Floats | float,
    p: Parameters,
) -> tuple[Floats, Floats]:
    """Return each link's residual and its weight, with silences linearised about `expected`."""
    variance = shadow_db2 + model.fading_db2 / np.maximum(visits.readings, 1)
    width = p.hearing_width * np.sqrt(shadow_db2 + model.fading_db2 / 2)
    margin = np.clip((expected - model.threshold_dbm) / width, -0.5, 0.5)
    chance, slope = hearing(margin)
    rate = np.minimum(1 - (1 - model.hear_rate) ** visits.ticks[:, None], p.surest_visit)
    score = rate * slope / (width * (1 - rate * chance)) * visits.listening
    step = np.minimum(np.sqrt(variance), 1 / np.maximum(score, 1e-9))
    heard = visits.heard > 0
    residual = np.where(heard, visits.level - expected, -step)
    return residual, np.where(heard, 1 / variance, score / step)


def huber_weights(residual: Floats, weight: Floats, p: Parameters) -> Floats:
    return np.asarray(weight / np.maximum(abs(residual) * weight**0.5 / p.fit_outlier_sigmas, 1))


def fit_signal(
    visits: PlacedLevels,
    layout: Layout,
    prior: SignalModel,
    start: SignalModel,
    p: Parameters,
    *,
    mapped: Sequence[Floats | float] = (0.0, 0.0),  # a radio map's mean and variance at each visit
    surveyed: bool = False,
) -> Fit:
    """Return the most probable model, with its variances, given `prior` and the visits."""
    anchors = len(layout.anchor_ids)
    steps, power_db2, least_shadow_db2 = (
        (p.survey_steps, p.surveyed_power_db2, p.surveyed_least_shadow_db2)
        if surveyed
        else (p.steps_a_round, p.tracked_power_db2, p.tracked_least_shadow_db2)
    )
    loss, slabs = prior.terms(layout, visits.xy, visits.floor, p)
    heard, share, (map_db, map_db2) = visits.heard > 0, visits.share, mapped
    squares, freedom = visits.scatter.sum(axis=0)
    fading_db2 = _shrunk(squares, freedom, prior.fading_db2, p)
    model = replace(start, fading_db2=max(fading_db2, p.least_noise_db2))
    judged = visits.power_db
    if surveyed:
        misses = visits.level - model.expected_dbm(loss, slabs)
        model = replace(model, level_dbm=model.level_dbm + np.median(misses[heard]))
    level, exponent = model.level_dbm - prior.level_dbm, model.exponent - prior.exponent
    site = [level.mean(), exponent.mean(), model.slab_db - prior.slab_db]
    change = np.concatenate((site, level - site[0], exponent - site[1]))
    site_variance = [1e6, prior.site_exponent_variance, prior.slab_db2]
    solved = _SITE + anchors * (2 if anchors <= _OWN_EXPONENTS_UP_TO else 1)
    power, unevenness = judged, 1.0
    own_levels = slice(_SITE, _SITE + anchors)

    for _ in range(steps):
        expected = model.expected_dbm(loss, slabs) + map_db + power[:, None]
        model = _with_hearing(model, prior, visits, expected, change[own_levels], p)
        residual, weight = working_residuals(visits, model, expected, model.shadow_db2 + map_db2, p)
        weight = huber_weights(residual, weight, p)
        variance = np.concatenate(
            (site_variance, unevenness * prior.level_db2, prior.exponent_variance)
        )
        step, power_step, variance[:solved] = _gauss_newton(
            residual, weight, loss, slabs, share,
            prior=(change[:solved], variance[:solved]), power=(power - judged, power_db2),
        )  # fmt: skip
        change[:solved] += step
        power = power + power_step
        exponent = prior.exponent + change[1] + change[_SITE + anchors :]
        model = replace(
            model,
            level_dbm=prior.level_dbm + change[0] + change[own_levels],
            exponent=np.clip(exponent, p.least_exponent, p.most_exponent),
            slab_db=max(prior.slab_db + change[2], p.least_slab_db),
        )
        residual = visits.level - model.expected_dbm(loss, slabs) - map_db - power[:, None]
        fading = model.fading_db2 / np.maximum(visits.readings, 1)
        excess = residual**2 - fading - map_db2
        freedom = share @ np.maximum(heard.sum(axis=1) - (1 if surveyed else 2), 0)
        shadow_db2 = _shrunk(share @ (excess * heard).sum(axis=1), freedom, prior.shadow_db2, p)
        model = replace(model, shadow_db2=max(shadow_db2, min(least_shadow_db2, prior.shadow_db2)))
        spread = (change[own_levels] ** 2 + variance[own_levels]) / prior.level_db2
        unevenness = (spread.sum() + p.gain_prior_count) / (anchors + p.gain_prior_count)
        if surveyed:
            power_db2 = max(float(np.mean(power**2)), 1.0)

    held_db = 0.0 if surveyed else change[0]
    power = power + held_db
    power_spread = _shrunk(len(power) * power.var(), len(power), p.usual_power_db2, p)
    model = replace(
        model,
        # Only the sum of levels and powers matters. Holding one keeps them from drifting apart.
        level_dbm=model.level_dbm - held_db,
        level_db2=variance[own_levels],
        exponent_variance=variance[_SITE + anchors :],
        site_exponent_variance=float(variance[1]),
        slab_db2=float(variance[2]),
        power_db=float(power.mean()),
        power_db2=power_spread + p.usual_power_db2 / 2,  # Other devices may yet come.
    )
    return Fit(model, power)


def _gauss_newton(
    residual: Floats,
    weight: Floats,
    loss: Floats,
    slabs: Floats,
    share: Floats,
    *,
    prior: tuple[Floats, Floats],
    power: tuple[Floats, float],
) -> tuple[Floats, Floats, Floats]:
    """Return the steps of the unknowns and of the powers, and the unknowns' variances.

    `prior` and `power` each give the present distances from the prior mean, and its variance.
    """
    anchors, unknowns = loss.shape[1], len(prior[0])
    terms = np.stack((np.ones_like(loss), -loss, -slabs))
    weighted = terms * weight
    # By anchor: the normal equations of its level, its exponent and the slab.
    block = np.einsum("iva,jva->ija", weighted * share[:, None], terms)
    score = np.einsum("iva,va->ia", weighted, residual * share[:, None])
    own = _SITE + np.arange(unknowns - _SITE).reshape(-1, anchors)
    normal = np.diag(1 / prior[1])
    normal[:_SITE, :_SITE] += block.sum(axis=2)
    for i, rows in enumerate(own):
        normal[:_SITE, rows], normal[rows, :_SITE] = block[:, i], block[:, i].T
        for j, columns in enumerate(own):
            normal[rows, columns] += block[i, j]
    gradient = np.concatenate((score.sum(axis=1), *score[: len(own)])) - prior[0] / prior[1]

    coupling = np.column_stack((weighted.sum(axis=2).T, *weighted[: len(own)]))
    curvature = weight.sum(axis=1) + 1 / power[1]
    power_gradient = (weight * residual).sum(axis=1) - power[0] / power[1]
    reduced = coupling.T * (share / curvature)
    covariance = np.linalg.inv(normal - reduced @ coupling)
    step = covariance @ (gradient - reduced @ power_gradient)
    return step, (power_gradient - coupling @ step) / curvature, np.diag(covariance)


def _with_hearing(
    model: SignalModel,
    prior: SignalModel,
    visits: PlacedLevels,
    expected: Floats,
    gain_db: Floats,
    p: Parameters,
) -> SignalModel:
    """Set each anchor's threshold near the weakest that it reports, and the rate above those."""
    heard = visits.heard > 0
    counts = heard.sum(axis=0)
    rank = (counts * p.threshold_quantile).astype(int)
    own = np.sort(visits.weakest, axis=0)[rank, np.arange(len(counts))]
    # An anchor that only happened to get strong signals can be trusted to hear as others do.
    usual = np.quantile((visits.weakest - gain_db)[heard], p.threshold_quantile) + gain_db
    weakest = np.minimum(own, usual + np.where(counts >= p.threshold_visits, p.deafest_db, 0.0))
    threshold = np.minimum(weakest + p.threshold_above_db, prior.threshold_dbm)
    strong = (expected > weakest + 2 * np.sqrt(model.shadow_db2)) & visits.listening
    rate = _shrunk((visits.heard * strong).sum(), visits.ticks @ strong.sum(axis=1), p.hear_rate, p)
    rate = min(max(rate, p.least_hear_rate), p.most_hear_rate)
    return replace(model, threshold_dbm=threshold, hear_rate=rate)


def _shrunk(total: float, count: float, prior: float, p: Parameters) -> float:
    return float((total + p.prior_count * prior) / (count + p.prior_count))
