"""What the service has learned, kept across restarts, and surveys made while it runs."""

import hashlib
from pathlib import Path

import polars as pl

from radiofix.api.calibration import calibrate
from radiofix.core.errors import InputError
from radiofix.core.site import Site
from radiofix.formats.files import read_bytes
from radiofix.methods.model import Model
from radiofix.service.names import NODE
from radiofix.service.store import Store

MARK_S = 5.0  # A mark takes the readings this long before and after it.
_NODES_FOR_S = 600.0


class Lessons:
    def __init__(self, store: Store, folder: Path, given: Path | None) -> None:
        self._store, self._path, self._given = store, folder / "learned.model", given
        self._basis = hashlib.sha256(read_bytes(given)).hexdigest() if given else None

    def load(self) -> Model | None:
        """Return what was learned, unless the service now has another model to start from."""
        if self._path.exists() and self._basis in (None, self._store.setting("basis")):
            return Model.load(self._path)
        return self._start()

    def save(self, model: Model) -> None:
        model.save(self._path)
        if self._basis:
            self._store.set("basis", self._basis)

    def surveyed(self, site: Site, now: float) -> Model | None:
        """Calibrate on the marks, and on what the anchors have lately heard of one another.

        Once all marks are taken back, what is left is the model that the service started from.
        """
        parts = [part for marks in self._store.read("marks") for part in self._around(marks)]
        marked = any(map(len, parts))
        nodes = pl.DataFrame(
            [(NODE + a.id, a.x, a.y, a.floor or site.floor_ids[0]) for a in site.anchors],
            {"device": pl.String, "x": pl.Float64, "y": pl.Float64, "floor": pl.String},
            orient="row",
        )
        parts += [
            rows.join(nodes, "device") for rows in self._store.read("readings", now - _NODES_FOR_S)
        ]
        if any(map(len, parts)):
            model: Model | None = calibrate(pl.concat(parts), site=site, time_unit="s")
        elif self._store.setting("marked") and not self._store.batches("marks"):
            model = self._start()
        else:
            raise InputError(
                "There is nothing to learn from yet. Mark where a device is, in several places."
            )
        self._store.set("marked", "yes" * marked)
        return model

    def _start(self) -> Model | None:
        return Model.load(self._given) if self._given else None

    def _around(self, marks: pl.DataFrame) -> list[pl.DataFrame]:
        """Return each mark's readings, up to half way to the device's other marks."""
        time = pl.col("time")
        before, after = (
            ((time + time.shift(n)) / 2).over("device", order_by="time") for n in (1, -1)
        )
        spans = marks.with_columns(
            first=pl.max_horizontal(before, time - MARK_S),
            last=pl.min_horizontal(after, time + MARK_S),
        )
        return [
            rows.filter(device=mark["device"]).with_columns(
                x=mark["x"], y=mark["y"], floor=pl.lit(mark["floor"])
            )
            for mark in spans.to_dicts()
            for rows in self._store.read("readings", mark["first"], mark["last"])
        ]
