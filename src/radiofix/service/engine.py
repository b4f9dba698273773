"""Readings from every source are stored as they come, and one thread tracks them.

A second thread does the chores, so that no position waits for them.
"""

import math
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import polars as pl

from radiofix.clocks.host import HostClock
from radiofix.data.ids import Labels
from radiofix.data.pseudonyms import is_pseudonym, load_key
from radiofix.data.readings import is_possible_rssi
from radiofix.errors import InputError, log, quietly
from radiofix.methods.model import Model
from radiofix.service.calibration.calibrator import Calibration, Calibrator
from radiofix.service.calibration.marks import Mark, Marks, require_inside
from radiofix.service.device_names import NODE, DeviceNames
from radiofix.service.errors import Overloaded, StoreFailed
from radiofix.service.real_time import RealTimeTracker
from radiofix.service.store.database import Database
from radiofix.service.store.folder import DataFolder
from radiofix.service.store.history import READINGS, Store, TrackWriter, with_schema
from radiofix.site.schema import Site

MAX_BACKLOG = 1_000_000  # readings that are stored but not yet tracked
MAX_UNPLACED, _UNPLACED_TO_LOG = 1000, 20
_BEAT_S, _CHORES_EVERY_S, _CHECK_EVERY_S = 0.05, 60.0, 86_400.0
_NODE_READINGS_TO_LEARN = 500


class LiveSource(Protocol):
    """Fetches readings and gives them to `Engine.submit`. The engine starts and stops it."""

    name: str
    counts: dict[str, int]  # for /metrics

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def is_alive(self) -> bool: ...


class NamedPosition(NamedTuple):
    key: str
    name: str
    row: dict[str, Any] | None


class Engine:
    def __init__(
        self,
        site: Site | None,
        folder: Path,
        *,
        model: Path | None = None,
        keep_s: float | None = None,
    ) -> None:
        self.clock, self.counts = HostClock(), Counter[str]()
        self.positions: list[dict[str, Any]] = []  # replaced whole, so that readers need no lock
        self.last_heard: dict[str, float] = {}
        self.backlog = 0
        self.sources, self._started = list[LiveSource](), ExitStack()
        self.tracker: RealTimeTracker | None = None  # until the site has anchors, or a survey
        self._ended_ids, self._ended_at = frozenset[str](), math.inf
        self._queue: queue.SimpleQueue[pl.DataFrame] = queue.SimpleQueue()
        self._admitting, self._learning = threading.Lock(), threading.Lock()
        self._tracking = threading.RLock()
        self._stopping, self._checked = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._run, self._do_chores)
        ]
        with ExitStack() as opened:
            self.folder = opened.enter_context(closing(DataFolder(folder)))
            self._key = load_key(folder / "key")
            self._database = opened.enter_context(closing(Database(self.folder)))
            self.store = Store(self._database, keep_s)
            self._tracks = TrackWriter(self._database, self.store)
            self.marks = Marks(self._database, self.store)
            self._calibrator = Calibrator(self.store, self.folder, model)
            learned = self._calibrator.load()
            self._adopt(site or (learned.site if learned else Site()), learned)
            self._opened = opened.pop_all()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()
        self._checked.wait(1)  # A large store is checked while it is served.
        for source in self.sources:
            source.start()
            self._started.callback(source.stop)

    def stop(self) -> None:
        """Track what is waiting, save what was learned, and let go of the data folder."""
        self._started.close()
        self._stopping.set()
        with self._opened:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join(5)
            if not self._threads[0].is_alive():
                with self._surviving():
                    self._save()

    @property
    def healthy(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def submit(self, rows: pl.DataFrame) -> None:
        """Store readings under public ids, and queue them for tracking, or raise `TryAgain`."""
        if rows.is_empty():
            return
        with self._admitting:
            if self.backlog + len(rows) > MAX_BACKLOG:
                self.counts["readings_refused"] += len(rows)
                raise Overloaded("More readings are arriving than can be tracked. Send them again.")
            self.backlog += len(rows)
        try:
            with self._admitting:  # The day must not seem to go back between two requests.
                public = self.names.public(rows["device"], self.clock.now())
            rows = with_schema(rows.with_columns(public), READINGS)
            self.store.append("readings", rows)
        except BaseException:
            self._settle(rows, "readings_refused")
            raise
        self._queue.put(rows)

    def named_positions(self) -> list[NamedPosition]:
        present = {row["device"]: row for row in self.positions if row["name"]}
        return [
            NamedPosition(key, name, present.get(key)) for key, name in self.names.shown.items()
        ]

    def mark(self, device: str, x: float, y: float, floor: str | None) -> tuple[Mark, bool]:
        """Store a survey point. Return it, and whether it is new."""
        floors = self.tracker.layout.floor_ids if self.tracker else self.site.floor_ids
        if floor not in floors and (floor is not None or len(floors) > 1):
            raise InputError(f"A mark needs one of the site's floors: {', '.join(floors)}.")
        floor = floor or floors[0]
        require_inside(self.site, x, y, floor)
        if not is_pseudonym(device):
            with self._admitting:
                device = self.names.public(pl.Series([device]), self.clock.now())[0]
        self._catch_up()
        return self.marks.add(self._now(), device, x, y, floor)

    def recalibrate(self) -> Calibration:
        with self._learning:
            with quietly():
                marks, current = self.marks.current(), self._learned()
                calibration = self._calibrator.calibrated(self.site, marks, current, self._now())
            with self._tracking:
                self._catch_up()
                self._adopt(self.site, calibration.model)
                self._calibrator.save(self._learned() or Model(method="bayes", site=self.site))
            self.store.set(taught_by=calibration.taught_by)
        return calibration

    def change_site(self, site: Site, save: Callable[[], None] = lambda: None) -> None:
        """Track on a new version of the site, if that can be tracked on and saved."""
        with self._tracking:
            self._catch_up()
            self._adopt(site, self._learned(), save)

    def _learned(self) -> Model | None:
        with self._tracking:
            return self.tracker.learned() if self.tracker else None

    def _adopt(
        self, site: Site, model: Model | None, check: Callable[[], None] = lambda: None
    ) -> None:
        if model and not (site.anchors or model.survey):
            model = None
        tracker = RealTimeTracker(site, model) if site.anchors or model else None
        check()
        self._finish_tracks()
        with self._surviving():
            self._tracks.take_over()
        self.site, self.names, self._taught = site, DeviceNames(site, self._key), model is not None
        self.tracker, self.tracking_since = tracker, time.monotonic()
        self.positions = []  # No tracker is left that would see those devices leave.

    def _now(self) -> float:
        """The time by the readings' own clock, where they have one."""
        tracker = self.tracker
        return tracker.clock if tracker and math.isfinite(tracker.clock) else self.clock.now()

    def _run(self) -> None:
        while not self._stopping.wait(_BEAT_S):
            self._catch_up()
        self._catch_up()
        self._finish_tracks()

    def _catch_up(self) -> None:
        with self._tracking:
            batches = [self._queue.get() for _ in range(self._queue.qsize())]
            rows = pl.concat(batches) if batches else None
            with self._surviving():
                self._track(rows)
        if rows is not None:
            self._settle(rows, "readings")

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (StoreFailed, InputError) as failure:
            if not self.counts["write_failures"] % 100 and not self._stopping.is_set():
                log.warning(f"{failure} Tracking goes on.")
            self.counts["write_failures"] += 1

    def _settle(self, rows: pl.DataFrame, outcome: str) -> None:
        with self._admitting:
            self.backlog -= len(rows)
            self.counts[outcome] += len(rows)

    def _track(self, rows: pl.DataFrame | None) -> None:
        usable = None if rows is None else self._usable(rows)
        if not (tracker := self.tracker):
            return
        before = tracker.final_until
        if (ended := self.names.ended) is not self._ended_ids:
            self._ended_ids, self._ended_at = ended, before
        new = self._current(tracker.step(usable, self.clock.now()))
        if tracker.final_until != before:
            name = pl.col("device").replace_strict(
                self.names.shown, default=None, return_dtype=pl.String
            )
            self.positions = new.filter(time=tracker.final_until).with_columns(name=name).to_dicts()
        with self._surviving():
            self._tracks.hold(new, tracker.final_until)
        self._store_smoothed(tracker)

    def _store_smoothed(self, tracker: RealTimeTracker) -> None:
        if parts := tracker.smoothed():
            rows = self._current(pl.concat(parts))
            self._tracks.settle(rows, tracker.smoothed_until, tracker.final_until)

    def _current(self, rows: pl.DataFrame) -> pl.DataFrame:
        """End a pseudonym's track with its day. The rows until then may still be on their way."""
        ended = [*self._ended_ids.intersection(rows["device"].to_list())] if self._ended_ids else []
        if not ended:
            return rows
        return rows.filter(~pl.col("device").is_in(ended) | (pl.col("time") <= self._ended_at))

    def _finish_tracks(self) -> None:
        """A tracker that ends has no more hindsight to wait for."""
        with self._tracking, self._surviving():
            if self.tracker:
                self.tracker.finish()
                self._store_smoothed(self.tracker)

    def _usable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Count what cannot be tracked. It is stored anyway."""
        unknown = self._note_anchors(rows)
        reasons = {
            "readings_of_nodes": pl.col("device").str.starts_with(NODE),
            "readings_of_unknown_anchors": pl.col("anchor").is_in(unknown.implode()),
            "readings_impossible": ~is_possible_rssi(pl.col("rssi")),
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

    def _do_chores(self) -> None:
        check_at = 0.0
        while True:
            if time.monotonic() >= check_at:
                check_at = time.monotonic() + _CHECK_EVERY_S
                with self._surviving():
                    self._database.check()
                self._checked.set()
            for chore in (self._forget, self._learn, self._save):
                with self._surviving():
                    chore()
            if self._stopping.wait(min(_CHORES_EVERY_S, max(self.store.keep_s or math.inf, 1))):
                return

    def _forget(self) -> None:
        self.marks.current()  # They take their readings first.
        self.store.forget_old()

    def _learn(self) -> None:
        has_nodes = self.counts["readings_of_nodes"] >= _NODE_READINGS_TO_LEARN
        if self._calibrator.model_was_lost or (has_nodes and not self._taught):
            self._calibrator.model_was_lost, self._taught = False, self._taught or has_nodes
            with suppress(InputError):  # There is nothing to learn from.
                self.recalibrate()

    def _save(self) -> None:
        self.store.save_clock()
        with self._tracking:
            if self.tracker and math.isfinite(self.tracker.clock):
                self._calibrator.save(self.tracker.learned())
