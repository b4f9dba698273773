"""Survey points. Each keeps a copy of its own readings, so that it outlasts the history."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import shapely

from radiofix.errors import InputError
from radiofix.service.store.blocks import Block
from radiofix.service.store.database import Database
from radiofix.service.store.history import READINGS, Store
from radiofix.site.layout import Layout, polygon
from radiofix.site.schema import Site

MARK_S = 5.0  # A mark takes the readings this long before and after it.
HEARD_WITHIN_S = 15.0  # A node that sends means may have nothing to say for this long.
_SAME_PLACE_M = 0.5
_BEYOND_OUTLINE_M, _BEYOND_ANCHORS_M = 2.0, 10.0
_OPEN_FOR_S = 60.0  # to readings that are still on their way
_NO_READINGS = READINGS.to_frame()


@dataclass(frozen=True, slots=True, kw_only=True)
class Mark:
    id: int
    time: float
    device: str
    x: float
    y: float
    floor: str
    readings: pl.DataFrame
    complete: bool = False

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "time", "device", "x", "y", "floor")}

    def survey(self) -> pl.DataFrame:
        return self.readings.with_columns(x=self.x, y=self.y, floor=pl.lit(self.floor))

    def __str__(self) -> str:
        return f"Mark {self.id}, at ({self.x:g}, {self.y:g}) on floor {self.floor},"


class Marks:
    def __init__(self, database: Database, store: Store) -> None:
        self._db, self._store, self._lock = database, store, threading.RLock()
        self._by_block = {
            number: Mark(**block.about, readings=block.rows if len(block.rows) else _NO_READINGS)
            for number, block in database.all_of("mark").items()
        }
        self._opened_at = {mark.id: time.monotonic() for mark in self._by_block.values()}

    def __len__(self) -> int:
        return len(self._by_block)

    def add(self, at: float, device: str, x: float, y: float, floor: str) -> tuple[Mark, bool]:
        """Return the mark, and whether it is new: a second tap is the same mark."""
        with self._lock:
            for mark in self._by_block.values():
                is_near = math.dist((x, y), (mark.x, mark.y)) <= _SAME_PLACE_M
                is_recent = abs(at - mark.time) <= MARK_S
                if is_near and is_recent and (device, floor) == (mark.device, mark.floor):
                    return mark, False
            if self._heard(device, at, HEARD_WITHIN_S).is_empty():
                raise InputError(
                    f"No anchor has heard that device in the last {HEARD_WITHIN_S:g} s, so the "
                    "mark would teach nothing. Wake the device, or choose another."
                )
            # An id is never used again, so that a stale page cannot remove another's mark.
            number = 1 + max([self._store.setting("marks") or 0, *self._opened_at])
            self._store.set(marks=number)
            heard = self._heard(device, at, MARK_S)
            mark = Mark(id=number, time=at, device=device, x=x, y=y, floor=floor, readings=heard)
            self._opened_at[number] = time.monotonic()
            self._save(mark)
            return mark, True

    def remove(self, is_chosen: Callable[[Mark], bool]) -> int:
        with self._lock:
            numbers = [number for number, mark in self._by_block.items() if is_chosen(mark)]
            self._db.write([], numbers)
            self._by_block = {n: mark for n, mark in self._by_block.items() if n not in numbers}
            return len(numbers)

    def current(self) -> list[Mark]:
        """Return the marks, oldest first, having given the latest the readings that came since."""
        with self._lock:
            for number, mark in list(self._by_block.items()):
                if not mark.complete:
                    complete = time.monotonic() > self._opened_at[mark.id] + _OPEN_FOR_S
                    heard = pl.concat(
                        [mark.readings, self._heard(mark.device, mark.time, MARK_S)],
                        how="diagonal_relaxed",
                    ).unique(maintain_order=True)
                    if complete or len(heard) > len(mark.readings):
                        self._save(replace(mark, readings=heard, complete=complete), number)
            return sorted(self._by_block.values(), key=lambda mark: mark.id)

    def _heard(self, device: str, at: float, within_s: float) -> pl.DataFrame:
        parts = self._store.read("readings", at - within_s, at + within_s)
        own = [rows.filter(device=device) for rows in parts]
        return pl.concat([_NO_READINGS, *own], how="diagonal_relaxed").unique(maintain_order=True)

    def _save(self, mark: Mark, *instead_of: int) -> None:
        block = Block("mark", mark.readings, mark.fields() | {"complete": mark.complete})
        (number,) = self._db.write([block], instead_of)
        others = {n: other for n, other in self._by_block.items() if n not in instead_of}
        self._by_block = others | {number: mark}


def require_inside(site: Site, x: float, y: float, floor: str) -> None:
    if outlines := [each.outline for each in site.floors if each.id == floor]:
        area, margin_m, what = polygon(outlines[0]), _BEYOND_OUTLINE_M, "the floor's outline"
    elif site.anchors:
        left, bottom, right, top = Layout.of(site).bounds[0].tolist()
        area, margin_m = shapely.box(left, bottom, right, top), _BEYOND_ANCHORS_M
        what = "the area of the anchors"
    else:
        return
    if (off_m := area.distance(shapely.Point(x, y))) > margin_m:
        raise InputError(
            f"That place is {off_m:,.0f} m outside {what}. Mark one inside, in metres."
        )


def kept_apart(marks: Sequence[Mark]) -> list[Mark]:
    """Leave each mark its readings up to half way to the device's other marks."""

    def own(mark: Mark) -> Mark:
        others = [(m.time, m.id) for m in marks if m.device == mark.device]
        before = max((t for t, id in others if (t, id) < (mark.time, mark.id)), default=-math.inf)
        after = min((t for t, id in others if (t, id) > (mark.time, mark.id)), default=math.inf)
        span = pl.col("time").is_between((before + mark.time) / 2, (mark.time + after) / 2)
        return replace(mark, readings=mark.readings.filter(span))

    return list(map(own, marks))
