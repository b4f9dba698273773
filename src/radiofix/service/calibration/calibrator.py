"""What the service has learned, kept across restarts, and surveys made while it runs."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import polars as pl

from radiofix.api.calibration import calibrate
from radiofix.errors import InputError
from radiofix.io.files import read_bytes
from radiofix.methods.model import Model
from radiofix.service.calibration import mark_errors
from radiofix.service.calibration.marks import Mark, kept_apart
from radiofix.service.device_names import NODE
from radiofix.service.store.folder import DataFolder
from radiofix.service.store.history import Store
from radiofix.site.schema import Site

_NODES_FOR_S = 600.0
_NOTHING_YET = "There is nothing to learn from yet. Mark where a device is, in several places."


class Calibration(NamedTuple):
    model: Model | None
    taught_by: list[int]  # marks
    left_out: dict[int, str]  # marks, and why
    remark: str = ""

    def __str__(self) -> str:
        model = str(self.model or "What the marks taught is forgotten.")
        return "\n".join(filter(None, [*self.left_out.values(), self.remark, model]))


class Calibrator:
    def __init__(self, store: Store, folder: DataFolder, given: Path | None) -> None:
        self._store, self._folder, self._given = store, folder, given
        self._path = folder.path / "learned.model"
        self._basis = hashlib.sha256(read_bytes(given)).hexdigest() if given else None
        self.model_was_lost = False

    def load(self) -> Model | None:
        """Return what was learned, unless the service now has another model to start from."""
        if self._path.exists() and self._basis in (None, self._store.setting("basis")):
            try:
                # Earlier releases tracked by this method, whichever one a model named.
                return replace(Model.load(self._path), method="bayes")
            except InputError:
                self.model_was_lost = True
                aside = self._folder.place_aside(self._path)
                with suppress(OSError):
                    self._path.replace(aside)
                self._folder.report(
                    f"{self._path.name} was damaged, and is now {aside.name}. The service learns "
                    "again from its marks and its traffic."
                )
        return self._start()

    def save(self, model: Model) -> None:
        model.save(self._path)
        if self._basis and self._basis != self._store.setting("basis"):
            self._store.set(basis=self._basis)

    def calibrated(
        self, site: Site, marks: Sequence[Mark], current: Model | None, now: float
    ) -> Calibration:
        """Calibrate on the marks, and on what the anchors have lately heard of one another.

        Once all marks are taken back, what is left is the model that the service started from.
        """
        marks, nodes = kept_apart(marks), self._heard_by_nodes(site, now)
        learn, taught_by = partial(_learned, site, nodes), self._store.setting("taught_by") or []
        bare = {mark.id for mark in marks if mark.readings.is_empty()}
        floors = site.floor_ids if site.floors or site.anchors else {m.floor for m in marks}
        faults = {m.id: "is on no floor of the site" for m in marks if m.floor not in floors}
        faults |= dict.fromkeys(bare, "has no readings")
        usable = [mark for mark in marks if mark.id not in faults]
        if len(usable) > 1 or site.anchors:
            for id, off_m in mark_errors.wrong_marks(usable, learn).items():
                faults[id] = f"is about {off_m:.0f} m from where its signals put it"
        usable = [mark for mark in usable if mark.id not in faults]
        left_out = {m.id: f"{m} {faults[m.id]}. It is not used." for m in marks if m.id in faults}
        if not (usable or nodes):
            if marks or not taught_by:
                raise InputError(" ".join([*left_out.values(), _NOTHING_YET]))
            return Calibration(self._start(), [], {})
        new = Calibration(learn(usable), [mark.id for mark in usable], left_out)
        # A survey whose readings are not here cannot be learned again, so it must be beaten.
        rival = Calibration(current, taught_by, left_out)
        if bare.isdisjoint(taught_by):
            rival = Calibration(self._start(), [], left_out)
        if rival.model and _is_better(rival.model.for_site(site), new.model, usable):
            return rival._replace(
                remark="The earlier survey is better than these marks, and stays."
            )
        return new

    def _start(self) -> Model | None:
        return Model.load(self._given) if self._given else None

    def _heard_by_nodes(self, site: Site, now: float) -> list[pl.DataFrame]:
        nodes = pl.DataFrame(
            [(NODE + a.id, a.x, a.y, a.floor or site.floor_ids[0]) for a in site.anchors],
            {"device": pl.String, "x": pl.Float64, "y": pl.Float64, "floor": pl.String},
            orient="row",
        )
        parts = self._store.read("readings", now - _NODES_FOR_S, now + _NODES_FOR_S)
        return [own for rows in parts if len(own := rows.join(nodes, "device"))]


def _learned(site: Site, nodes: list[pl.DataFrame], marks: Sequence[Mark]) -> Model:
    if not (parts := [*map(Mark.survey, marks), *nodes]):
        return Model(method="bayes", site=site)
    return calibrate(pl.concat(parts, how="diagonal_relaxed"), site=site, time_unit="s")


def _is_better(surveyed: Model, new: Model | None, marks: Sequence[Mark]) -> bool:
    """Compare two models at marks that neither has seen. Too few marks prove nothing."""
    if not (surveyed.held_out or surveyed.radio_map or surveyed.survey):
        return False
    if not (new and new.held_out and marks):
        return True
    errors = mark_errors.errors_m(surveyed, marks)
    return bool(errors) and fmean(errors.values()) < new.held_out.mean_m
