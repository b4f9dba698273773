"""How far from its place a model puts each mark, and which marks the signals deny."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import polars as pl

from radiofix.api.tracking import track
from radiofix.data.ids import Labels
from radiofix.errors import InputError
from radiofix.methods.model import Model
from radiofix.service.calibration.marks import Mark
from radiofix.tracker.signal_model import SignalModel

_FOLDS = 4
_SUSPECT_M = 4.0
_WRONG_CHI2 = 12.0  # A right mark's misfit is chi-squared with two or three degrees: 99% are less.
_WRONG_TIMES = 3.0  # the usual error, where no anchor has a position to work a misfit out from
_PLACES_A_SIDE = 30
_OTHER_FLOOR_M = 5.0

Learn = Callable[[Sequence[Mark]], Model]


def errors_m(model: Model, marks: Sequence[Mark]) -> dict[int, float]:
    """Return, by id, how far from its place a model puts each mark that it can place at all."""
    parts = [mark.readings.with_columns(device=pl.lit(str(mark.id))) for mark in marks]
    try:
        found = track(pl.concat(parts, how="diagonal_relaxed"), model=model, time_unit="s")
    except InputError:  # It knows none of their anchors.
        return {}
    rows, errors = found.drop_nulls("x").partition_by("device", as_dict=True), {}
    for mark in marks:
        if (own := rows.get((str(mark.id),))) is not None:
            across = np.hypot(own["x"] - mark.x, own["y"] - mark.y)
            up = _OTHER_FLOOR_M * own["floor"].ne_missing(mark.floor).to_numpy()
            errors[mark.id] = float(np.median(np.hypot(across, up)))
    return errors


def _held_out_m(marks: Sequence[Mark], learn: Learn) -> dict[int, float]:
    """Return each mark's error under a model that was made without it."""
    errors: dict[int, float] = {}
    for fold in range(min(_FOLDS, len(marks))):
        others = [mark for i, mark in enumerate(marks) if i % _FOLDS != fold]
        errors |= errors_m(learn(others), marks[fold::_FOLDS])
    return errors


def _misfit(model: Model, mark: Mark) -> float:
    """Return how much worse a mark's levels fit its place than the best one, as a chi-squared."""
    layout = model.layout()
    signal = model.signal or SignalModel.assumed(layout)
    levels = mark.readings.group_by("anchor").agg(pl.median("rssi"), pl.len())
    anchor = Labels.each(tuple(levels["anchor"])).codes_in(layout.anchor_ids)
    levels, anchor = levels.filter(anchor >= 0), anchor[anchor >= 0]
    if not len(anchor):
        return 0.0
    places: list[tuple[float, ...]] = [(mark.x, mark.y, layout.floor_ids.index(mark.floor))]
    for floor, box in enumerate(layout.bounds):
        places += product(*np.linspace(box[:2], box[2:], _PLACES_A_SIDE).T, [floor])
    at = np.array(places)
    expected = signal.expected_dbm(*signal.terms(layout, at[:, :2], at[:, 2].astype(np.int32)))
    residual = levels["rssi"].to_numpy() - expected[:, anchor]
    weight = 1 / (signal.shadow_db2 + signal.fading_db2 / levels["len"].to_numpy())
    power = np.average(residual, axis=1, weights=weight)  # The device's own is not known.
    chi2 = (residual - power[:, None]) ** 2 @ weight
    return float(chi2[0] - chi2.min())


def wrong_marks(marks: Sequence[Mark], learn: Learn) -> dict[int, float]:
    """Return the errors of the marks that are not where their signals are.

    One wrong mark spoils the model that would judge another. So the worst are all set aside, and
    each comes back if the model of the rest can explain it.
    """
    errors = _held_out_m(marks, learn)
    suspects = set(sorted(errors, key=errors.__getitem__, reverse=True)[: -(-len(marks) // 3)])
    while suspects:
        trusted = [mark for mark in marks if mark.id not in suspects]
        model, judged = learn(trusted), {mark.id: mark for mark in marks if mark.id in suspects}
        wrong = {id: m for id, m in errors_m(model, [*judged.values()]).items() if m > _SUSPECT_M}
        if not model.layout().anchor_ids:
            usual_m = np.median([*errors.values()]) if len(trusted) >= _FOLDS else math.inf
            wrong = {id: m for id, m in wrong.items() if m > _WRONG_TIMES * usual_m}
        else:
            wrong = {id: m for id, m in wrong.items() if _misfit(model, judged[id]) > _WRONG_CHI2}
        if len(wrong) == len(suspects):
            return wrong
        suspects = set(wrong)
    return {}
