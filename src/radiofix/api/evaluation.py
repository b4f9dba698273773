"""Every method that fits a survey, side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from radiofix.analysis.scores import Scores, score_rows, side_by_side
from radiofix.api.calibration import CalibrationData
from radiofix.api.inputs import SiteSource
from radiofix.api.jobs import Job
from radiofix.batch.recording import Recording
from radiofix.data.fixes import Fixes
from radiofix.data.hold_out import survey_folds
from radiofix.data.ids import Labels
from radiofix.data.positions import Whereabouts
from radiofix.data.readings import Survey
from radiofix.errors import InputError, quietly
from radiofix.io.files import Sources
from radiofix.io.readings import of_anchors
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.kernels.arrays import owners_of
from radiofix.lateration.post_filters import Gaussian, Smoother
from radiofix.methods.choice import MOTION_METHODS, Settings
from radiofix.methods.model import MethodName, Model
from radiofix.terminal import progress
from radiofix.tracker.observations import tick_edges


@dataclass(frozen=True, slots=True)
class Evaluation:
    split: str  # what was held out whole: "walk" or "place"
    scores: dict[str, Scores]

    def as_dict(self) -> dict[str, Any]:
        return {"split": self.split, "methods": {n: s.as_dict() for n, s in self.scores.items()}}

    def __str__(self) -> str:
        return (
            f"Errors in metres, each {self.split} held out in turn.\n\n{side_by_side(self.scores)}"
        )


def evaluate(
    readings: Sources,
    *,
    site: SiteSource | None = None,
    truth: Sources | None = None,
    motion: Sources | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> Evaluation:
    """Score every method that the survey allows, in four folds that split no walk and no place."""
    options = ReadOptions(time_unit=time_unit, date_order=date_order, columns=columns or {})
    given = CalibrationData.read(readings, site, truth, motion, options)
    if not (survey := given.survey):
        raise InputError("This needs a survey: readings with x and y columns, or --truth.")
    fold, split = survey_folds(survey)
    answers: dict[str, list[Fixes]] = {}
    truths = []
    numbers = np.unique(fold).tolist()
    for number in progress(numbers, total=len(numbers), label="Evaluating"):
        test = survey.where(fold == number)
        rows = tick_edges(test.readings)[1:] - 1
        truths.append((test.xy[rows], test.floor[rows]))
        with quietly():
            rest = replace(given, survey=survey.where(fold != number))
            for name, model, method, smoother in _contenders(rest):
                answers.setdefault(name, []).append(_answers(given, test, model, method, smoother))
    xy, floor = map(np.concatenate, zip(*truths, strict=True))
    true = Whereabouts(xy, Labels(given.floor_ids, floor), np.zeros(len(xy), bool))
    scores = {}
    for name, parts in answers.items():
        fixes = Fixes.joined(parts)
        floors = Labels(given.floor_ids, np.maximum(fixes.floor, -1))
        found = floors if len(given.floor_ids) > 1 else None
        scores[name] = score_rows(fixes.xy, found, fixes.radius, true)
    return Evaluation(split, dict(sorted(scores.items(), key=lambda item: item[1].mean or np.inf)))


def _contenders(given: CalibrationData) -> Iterator[tuple[str, Model, MethodName, Smoother | None]]:
    yield "bayes", given.model("bayes"), "bayes", None
    forests = given.model("compound" if given.steps else "forest")
    yield "knn", forests, "knn", None
    yield "forest", forests, "forest", None
    if given.steps:
        yield "compound", forests, "compound", None
    if not given.has_anchors:
        return
    bare = Model(method="bayes", site=given.site)
    yield "bayes, no survey", bare, "bayes", None
    yield "centroid", bare, "centroid", None
    yield "lateration", bare, "lateration", None
    if (given.readings.last_time > given.readings.first_time).any():
        yield "centroid + gaussian", bare, "centroid", Gaussian()
        yield "lateration + gaussian", bare, "lateration", Gaussian()
        yield "gp", bare, "gp", None


def _answers(
    given: CalibrationData,
    test: Survey,
    model: Model,
    method: MethodName,
    smoother: Smoother | None,
) -> Fixes:
    """Return a fix for the end of each second of the test, whose positions stay unseen."""
    rows, model = tick_edges(test.readings)[1:] - 1, model.used_by(method)
    device, layout = test.readings.device[owners_of(test.readings.starts)[rows]], model.layout()
    job = Job(settings=Settings(method=method), model=model, layout=layout, smoother=smoother)
    steps = given.steps if method in MOTION_METHODS else None
    heard = Recording.of([of_anchors(test.readings, model.anchor_ids)[1]], dated=False)
    names = test.readings.device_ids
    fixes, _ = job.at(heard, steps, Labels(names, device), test.readings.time[rows])
    floor = Labels(layout.floor_ids, np.maximum(fixes.floor, -1)).codes_in(given.floor_ids)
    return replace(fixes, floor=floor)
