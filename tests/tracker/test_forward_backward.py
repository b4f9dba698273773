"""The pass and its parts, against dense matrices."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest
import shapely
from numba import njit
from numpy.testing import assert_allclose

import radiofix
from radiofix import Parameters
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker import forward_backward, posterior
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.likelihoods.fingerprints import Fingerprinting
from radiofix.tracker.likelihoods.signal_strength import SignalStrength, shadow_error_m2
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.state_space import Grid
from radiofix.tracker.transitions import MODES, Sparse, Transitions, predict, predict_back
from tests.scenes import as_readings, heard, points, site_of
from tests.tracker import oracle

TINY = {"a": (0, 0), "b": (4, 0), "c": (4, 3), "d": (0, 3)}
OTHERS = {"p": (-2, 1), "q": (2, -2), "r": (6, 2), "s": (2, 5)}
WALL = [(2, 0), (2, 2.2)]
FLOOR = {"id": "0", "outline": [(0, 0), (4, 0), (4, 3), (0, 3)], "walls": [WALL]}
EXACT = Parameters(prune=0, restart_at=math.inf)
XY = [posterior.X, posterior.Y]


@pytest.fixture(scope="module")
def surveyed():
    xy = np.random.default_rng(0).uniform((0, 0), (4, 3), (60, 2))
    survey = heard(np.arange(60), xy, OTHERS, noise=3).pivot(
        "anchor", index=["x", "y"], values="rssi"
    )
    return radiofix.calibrate(survey, site=site_of({}, floors=[FLOOR]))


def tiny(model, kinds):
    """Twelve cells and a wall, with no ground outside."""
    anchors = TINY if "signal" in kinds else {}
    layout = replace(model, site=site_of(anchors, floors=[FLOOR])).layout()
    walkable, layout = Walkable(layout), replace(layout, site=site_of(anchors))
    grid, emissions = Grid(layout, walkable, 1.0, EXACT), []
    if anchors:
        law = replace(SignalModel.assumed(layout), threshold_dbm=np.full(4, -70.0), power_db2=50.0)
        emissions.append(SignalStrength.of(grid, law, EXACT, live=False))
    if "scans" in kinds:
        emissions.append(Fingerprinting.of(grid, model.survey, EXACT))
    assert len(grid.space.x) == 12
    parts = {"space": grid.space, "transitions": Transitions.of(grid.space, EXACT)}
    return Hmm(p=EXACT, layout=layout, walkable=walkable, emissions=tuple(emissions), **parts)


def dense_model(hmm, observations, rows):
    """Return the cells, and each second's transition, belief and emission."""
    xy, wall = (
        np.column_stack((hmm.space.x, hmm.space.y)) + hmm.space.origin,
        shapely.LineString(WALL),
    )
    time, seconds = observations.ticks.time.astype(int), int(observations.ticks.time[-1]) + 1
    matrices, scans = [oracle.by_gaits(xy, 1.0, wall)] * seconds, [np.ones(12)] * seconds
    levels, expected, law = [None] * seconds, None, SignalModel.assumed(Layout.of(site_of()))
    for second, step in zip(time, observations.ticks.step, strict=True):
        if not np.isnan(step[0]):
            matrices[second] = oracle.by_step(xy, 1.0, wall, step)
    if hmm.has_signal:
        law = hmm.signal.model
        distance2 = ((xy[:, None] - list(TINY.values())) ** 2).sum(axis=2) + 1.3**2 + 0.5
        expected = law.level_dbm - 10 * np.log10(distance2 / law.pivot_m**2)
        wide = rows.pivot("anchor", index="time", values="rssi").select("time", *TINY).to_numpy()
        for row in wide:
            levels[int(row[0])] = row[1:]
    if isinstance(kind := hmm.emissions[-1], Fingerprinting):
        starts, place, weight, fullness = observations.evidence[-1]
        for i, gap_s in enumerate(np.diff(time, prepend=-np.inf)):
            own, usual_m = slice(*starts[i : i + 2]), kind.survey.usual_error_m
            like = kind.survey.places.xy[place[own]], weight[own], fullness[own][0]
            scans[time[i]] = oracle.of_scan(xy, *like, gap_s, usual_m)
    return xy, matrices, *oracle.forward(hmm.space.prior, matrices, scans, levels, expected, law)


@pytest.mark.parametrize("with_steps", [False, True], ids=["gaits", "steps"])
@pytest.mark.parametrize("kinds", ["signal", "scans", "signal and scans"])
def test_the_pass_equals_the_dense_model_at_every_lag(surveyed, kinds, with_steps):
    hmm, anchor_ids = tiny(surveyed, kinds), [*TINY] * ("signal" in kinds)
    anchor_ids += surveyed.survey.anchor_ids * ("scans" in kinds)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        time = np.cumsum([0, *rng.choice([1, 1, 1, 2, 5], 24)])
        anchors = {name: (TINY | OTHERS)[name] for name in anchor_ids}
        rows = heard(time, rng.uniform(0, 3, (25, 2)), anchors, power=-55, noise=4, seed=seed)
        rows = rows.filter(
            (rng.random(len(rows)) < 0.7) | rows["anchor"].is_in(["a", "p"]).to_numpy()
        )
        observations = hmm.observe(as_readings(rows, anchor_ids))
        if with_steps:  # Some seconds have none.
            observations.ticks.step[5:] = rng.uniform(-1.6, 1.6, (20, 2))
        model = dense_model(hmm, observations, rows)
        for lag_s in (0, 3, math.inf):
            found = hmm.infer(observations, lag_s)[0].rows
            wanted = [t for t in range(time[-1] + 1) if time[time >= t][0] <= t + lag_s]
            assert found[:, posterior.TIME].tolist() == wanted
            means = [oracle.mean_at(t, time[time <= t + lag_s][-1], *model) for t in wanted]
            assert_allclose(found[:, XY], means, atol=2e-4)


@pytest.mark.parametrize("step", [(np.nan, np.nan), (1.3, -0.7)], ids=["gaits", "steps"])
def test_predicting_back_is_the_transpose_also_through_stairs_and_doors(home, step):
    hmm, step = Hmm.of(Layout.of(home.site)), np.array(step)
    count = len(hmm.space.x)
    cells, sparse = np.arange(count, dtype=np.int32), Sparse.over(count)
    alpha, beta = np.random.default_rng(0).random((2, count, MODES), np.float32) ** 8
    used = njit(predict)(hmm.space, hmm.transitions, step, cells, alpha, 0.0, sparse)
    onward = (sparse.mass[:used].astype(float) * beta[:used]).sum()
    sparse.mass[:], back = beta, np.empty_like(beta)
    njit(predict_back)(hmm.space, hmm.transitions, step, sparse, cells, back)
    assert hmm.space.portal_chance.any(axis=0).all()
    assert (back.astype(float) * alpha).sum() == pytest.approx(onward, rel=1e-5)


def circling(seconds):
    t = np.arange(float(seconds))
    return heard(t, np.column_stack((5 + 4 * np.sin(t / 9), 4 + 3 * np.cos(t / 7))), noise=3)


def test_a_small_history_gives_nearly_the_whole_ones_track():
    rows, layout = circling(1500), Layout.of(site_of())
    models = (Hmm.of(layout, p=Parameters(history_cells=n)) for n in (3_000_000, 60_000))
    whole, bounded = (m.infer(m.observe(as_readings(rows, layout.anchor_ids)))[0] for m in models)
    assert 0 < np.abs(whole.rows - bounded.rows)[:, XY].max() < 0.2


class EastLikelihood(NamedTuple):
    least_x: float

    def add_log_likelihood(self, tick, cells, memory, out):
        for i in range(len(cells.cell)):
            out[i] -= 20 * (cells.x[i] < self.least_x)


@dataclass
class East:
    """A toy kind of evidence: the device is east of a line."""

    least_x: float

    def observe(self, levels):
        return levels

    def likelihood(self, evidence, ticks):
        return EastLikelihood(self.least_x)


def test_a_likelihood_from_outside_the_package_changes_the_track():
    plain = Hmm.of(Layout.of(site_of()))
    told = replace(plain, emissions=(*plain.emissions, East(6 - plain.space.origin[0])))
    readings = as_readings(heard(np.arange(30), (4, 4), noise=3), plain.layout.anchor_ids)
    before, after = (m.infer(m.observe(readings))[0].rows[:, posterior.X] for m in (plain, told))
    assert before.max() < 6 <= after.min()


def test_a_sweep_changes_the_track_and_compiles_nothing():
    def tracked(**changes):
        return points(
            radiofix.track(circling(60), site=site_of(), parameters=Parameters(**changes))
        )

    usual, compiled = tracked(), len(forward_backward._run.signatures)
    for changes in ({"skew": 1}, {"turn": 0.1}, {"prune": 0.01}, {"slab_db": 1, "shadow_db2": 40}):
        assert np.abs(tracked(**changes) - usual).max() > 0.01
    assert len(forward_backward._run.signatures) == compiled


def test_the_shadow_error_is_the_cramer_rao_bound(surveyed):
    hmm = tiny(surveyed, "signal")
    hmm = hmm.with_signal(model=replace(hmm.signal.model, threshold_dbm=np.full(4, -200.0)))
    ticks, (evidence,) = hmm.observe(as_readings(heard([0], (1, 2), TINY), list(TINY)))

    def levels(theta):
        distance2 = ((theta[:2] - list(TINY.values())) ** 2).sum(axis=1) + 1.3**2 + 0.5
        return theta[2] - 10 * np.log10(distance2)

    at = np.array([1.0, 2.0, 0.0])
    jacobian = np.array([(levels(at + d) - levels(at - d)) / 2e-5 for d in 1e-5 * np.eye(3)])
    information = jacobian @ jacobian.T / 16 + np.diag([1, 1, 0]) / hmm.layout.spacing_m**2
    likelihood = hmm.signal.likelihood(evidence, ticks)
    found = njit(shadow_error_m2)(likelihood, *(at[:2] - hmm.space.origin), 1.2, 0.0)
    assert found == pytest.approx(np.trace(np.linalg.inv(information)[:2, :2]), rel=1e-3)


def test_answers_interpolate_between_estimates_and_coast_past_the_last():
    rows = np.zeros((2, posterior.COLUMNS))
    rows[:, [posterior.TIME, posterior.X, posterior.VX, posterior.RADIUS2]] = (
        (10, 0, 1, 4),
        (50, 8, 0, 4),
    )
    found, at = posterior.Estimates(rows, np.array([0, 2])), np.array([9.5, 19.5, 29.5, 49.5, 80])
    xy, _, radius = posterior.answer(EXACT.record, found, np.array([0, 5]), at, math.inf)
    assert_allclose(xy[:, 0], np.interp(at + 0.5, [10, 50], [0, 8]))
    assert 2 == radius[0] == radius[3] < radius[1] < radius[2] < radius[4]
    xy, _, _ = posterior.answer(EXACT.record, found, np.array([0, 5]), at, 0.0)
    assert_allclose(xy[1:4, 0], 3 * (1 - np.exp(-(at[1:4] - 9.5) / 3)))


def test_a_radio_map_is_sure_only_near_the_survey():
    xy = np.repeat([(x, y) for x in (1, 2, 3) for y in range(1, 8)], 10, axis=0)
    radio_map = radiofix.calibrate(heard(np.arange(210), xy, noise=3), site=site_of()).radio_map
    near, far = radio_map.spots(np.array([(2.0, 4.0), (11.5, 4.0)]), np.zeros(2, np.int32))
    assert (radio_map.variance_db2[:, near] < radio_map.variance_db2[:, far]).all()
