"""The service's heart: it stores readings as they come, and one thread tracks them."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from radiofix.api.streaming import Tracker
from radiofix.core.errors import InputError, log, quietly
from radiofix.core.ids import Labels
from radiofix.core.pseudonyms import is_pseudonym
from radiofix.core.readings import WEAKEST_DBM
from radiofix.core.site import Site
from radiofix.methods.model import Model
from radiofix.service.errors import Overloaded, StoreFailed
from radiofix.service.lessons import Lessons
from radiofix.service.names import NODE, Names
from radiofix.service.pacing import LATENESS_S, Paced
from radiofix.service.store import Store

MAX_BACKLOG = 1_000_000  # readings that are stored but not yet tracked
MAX_UNPLACED, _UNPLACED_TO_LOG = 1000, 20
_BEAT_S, _CHORES_EVERY_S = 0.05, 60.0
_NODE_READINGS_TO_LEARN = 500


class NamedPosition(NamedTuple):
    key: str
    name: str
    row: dict[str, Any] | None


class Engine:
    def __init__(
        self,
        site: Site | None,
        store: Store,
        folder: Path,
        *,
        key: bytes,
        model: Path | None,
        keep_s: float | None,
    ) -> None:
        self.store, self.counts = store, Counter[str]()
        self.positions: list[dict[str, Any]] = []  # replaced whole, so that readers need no lock
        self.last_heard: dict[str, float] = {}
        self.backlog = 0
        self._key, self._keep_s = key, keep_s
        self._lessons = Lessons(store, folder, model)
        self._queue: queue.SimpleQueue[pl.DataFrame] = queue.SimpleQueue()
        self._admitting, self._tracking = threading.Lock(), threading.RLock()
        self._stopping, self._thread = (
            threading.Event(),
            threading.Thread(target=self._run, daemon=True),
        )
        learned = self._lessons.load()
        if site is None and learned is None:
            raise InputError("Give --site, --model or --demo.")
        self._adopt(site or learned.site, learned)  # type: ignore[union-attr]

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(5)

    @property
    def healthy(self) -> bool:
        return self._thread.is_alive()

    @property
    def tracker(self) -> Tracker | None:
        """None until the site has anchors, or a survey."""
        return self._paced.tracker if self._paced else None

    def submit(self, rows: pl.DataFrame) -> None:
        """Store `time, device, anchor, rssi` under public ids, and queue them for tracking."""
        if rows.is_empty():
            return
        with self._admitting:
            if self.backlog + len(rows) > MAX_BACKLOG:
                self.counts["readings_refused"] += len(rows)
                raise Overloaded("More readings are arriving than can be tracked. Send them again.")
            self.backlog += len(rows)
        now = time.time()
        try:
            rows = rows.select("time", self.names.public(rows["device"], now), "anchor", "rssi")
            self.store.append("readings", rows, now)
        except BaseException:
            self._settle(rows, "readings_refused")
            raise
        self._queue.put(rows)

    def named_positions(self) -> list[NamedPosition]:
        present = {row["device"]: row for row in self.positions if row["name"]}
        return [
            NamedPosition(key, name, present.get(key)) for key, name in self.names.shown.items()
        ]

    def mark(self, device: str, x: float, y: float, floor: str | None) -> float:
        """Store a survey point, and return its time."""
        floors = self.tracker.site.floor_ids if self.tracker else self.site.floor_ids
        if floor not in floors and (floor is not None or len(floors) > 1):
            raise InputError(f"A mark needs one of the site's floors: {', '.join(floors)}.")
        now = time.time()
        public = device if is_pseudonym(device) else self.names.public(pl.Series([device]), now)[0]
        at = self._now()
        row = {"time": at, "device": public, "x": x, "y": y, "floor": floor or floors[0]}
        self.store.append("marks", pl.DataFrame([row]), now)
        return at

    def recalibrate(self) -> str:
        """Return a summary of the new model."""
        with quietly():
            model = self._lessons.surveyed(self.site, self._now())
        with self._tracking:
            self._adopt(self.site, model)
            if self.tracker:
                self._lessons.save(self.tracker.learned())
        return str(model or "What the marks taught is forgotten.")

    def change_site(self, site: Site, save: Callable[[], None]) -> None:
        """Track on a new version of the site, if that can be tracked on and saved."""
        with self._tracking:
            self._adopt(site, self.tracker.learned() if self.tracker else None, save)

    def _adopt(
        self, site: Site, model: Model | None, check: Callable[[], None] = lambda: None
    ) -> None:
        tracker = None
        if model and not (site.anchors or model.survey):
            model = None
        if site.anchors or model:
            tracker = Tracker(site=site, model=model, lateness=LATENESS_S, time_unit="s")
        check()
        self.site, self.names, self._taught = site, Names(site, self._key), model is not None
        self._paced, self.tracking_since = tracker and Paced(tracker), time.monotonic()

    def _now(self) -> float:
        """The time by the readings' own clock, where they have one."""
        tracker = self.tracker
        return tracker.clock if tracker and np.isfinite(tracker.clock) else time.time()

    def _run(self) -> None:
        chores_at = time.monotonic()
        while True:
            stopping = self._stopping.wait(_BEAT_S)
            batches = [self._queue.get() for _ in range(self._queue.qsize())]
            rows = pl.concat(batches) if batches else None
            try:
                with self._tracking:
                    self._track(rows)
                    if stopping or time.monotonic() > chores_at:
                        chores_at = time.monotonic() + _CHORES_EVERY_S
                        self._chores()
            except (StoreFailed, InputError) as failure:
                if not self.counts["write_failures"] % 100:
                    log.warning(f"{failure} Tracking goes on.")
                self.counts["write_failures"] += 1
            if rows is not None:
                self._settle(rows, "readings")
            if stopping:
                return

    def _settle(self, rows: pl.DataFrame, outcome: str) -> None:
        with self._admitting:
            self.backlog -= len(rows)
            self.counts[outcome] += len(rows)

    def _track(self, rows: pl.DataFrame | None) -> None:
        usable = None if rows is None else self._usable(rows)
        if not (paced := self._paced):
            return
        before = paced.tracker.final_until
        found = paced.step(usable if usable is not None and len(usable) else None, time.time())
        if paced.tracker.final_until > before:
            name = pl.col("device").replace_strict(
                self.names.shown, default=None, return_dtype=pl.String
            )
            self.positions = (
                found.filter(time=paced.tracker.final_until).with_columns(name=name).to_dicts()
            )
        if len(found):
            self.store.append("tracks", found, time.time())

    def _usable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Count what cannot be tracked. It is stored anyway."""
        unknown = self._note_anchors(rows)
        reasons = {
            "readings_of_nodes": pl.col("device").str.starts_with(NODE),
            "readings_of_unknown_anchors": pl.col("anchor").is_in(unknown.implode()),
            "readings_impossible": ~pl.col("rssi").is_between(WEAKEST_DBM, 0, closed="left"),
        }
        self.counts.update(
            rows.select(**{why: rule.sum() for why, rule in reasons.items()}).row(0, named=True)
        )
        return rows.filter(~pl.any_horizontal(reasons.values())).unique(maintain_order=True)

    def _note_anchors(self, rows: pl.DataFrame) -> pl.Series:
        """Note when each anchor was last heard, and return those that the site lacks."""
        heard = rows.group_by("anchor").agg(pl.max("time"))
        names, ids = tuple(heard["anchor"]), self.tracker.anchor_ids if self.tracker else ()
        codes = Labels.each(names).codes_in(ids)
        for name, code, latest in zip(names, codes, heard["time"], strict=True):
            if code < 0 and name not in self.last_heard:
                unplaced = len(self.last_heard) - len(ids)
                if unplaced >= MAX_UNPLACED:
                    continue
                if unplaced < _UNPLACED_TO_LOG:
                    log.warning(f"Anchor {name!r} is not in the site. Place it on the map.")
            self.last_heard[ids[code] if code >= 0 else name] = latest
        return heard["anchor"].filter(codes < 0)

    def _chores(self) -> None:
        if self._keep_s:
            self.store.forget_before(time.time() - self._keep_s)
        if not self._taught and self.counts["readings_of_nodes"] >= _NODE_READINGS_TO_LEARN:
            self._taught = True
            self.recalibrate()
        if self.tracker and np.isfinite(self.tracker.clock):
            self._lessons.save(self.tracker.learned())
