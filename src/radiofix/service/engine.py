"""The service's heart: it stores readings as they come, and one thread tracks them.

A second thread does the chores, so that no position waits for them.
"""

import math
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from radiofix.api.streaming import Tracker
from radiofix.clocks.host import HostClock
from radiofix.data.ids import Labels
from radiofix.data.pseudonyms import is_pseudonym, load_key
from radiofix.data.readings import WEAKEST_DBM
from radiofix.errors import InputError, log, quietly
from radiofix.methods.model import Model
from radiofix.service.data_folder import DataFolder
from radiofix.service.database import Database
from radiofix.service.errors import Overloaded, StoreFailed
from radiofix.service.lessons import Lesson, Lessons
from radiofix.service.marks import Mark, Marks
from radiofix.service.names import NODE, Names
from radiofix.service.pacing import LATENESS_S, Paced
from radiofix.service.store import Store
from radiofix.service.surveys import require_inside
from radiofix.site.schema import Site

MAX_BACKLOG = 1_000_000  # readings that are stored but not yet tracked
HINDSIGHT_S = 10.0  # of the stored tracks
MAX_UNPLACED, _UNPLACED_TO_LOG = 1000, 20
_BEAT_S, _CHORES_EVERY_S, _CHECK_EVERY_S = 0.05, 60.0, 86_400.0
_NODE_READINGS_TO_LEARN = 500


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
        self._paced: Paced | None = None
        self._queue: queue.SimpleQueue[pl.DataFrame] = queue.SimpleQueue()
        self._admitting, self._learning = threading.Lock(), threading.Lock()
        self._tracking = threading.RLock()
        self._stopping, self._checked = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._run, self._do_chores)
        ]
        with ExitStack() as opened:
            self.folder = DataFolder(folder)
            opened.callback(self.folder.close)
            self._key, self._database = load_key(folder / "key"), Database(self.folder)
            opened.callback(self._database.close)
            self.store = Store(self._database, keep_s)
            self.marks = Marks(self._database, self.store)
            self._lessons = Lessons(self.store, self.folder, model)
            learned = self._lessons.load()
            if site is None and learned is None:
                raise InputError("Give --site, --model or --demo.")
            self._adopt(site or learned.site, learned)  # type: ignore[union-attr]
            self._opened = opened.pop_all()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()
        self._checked.wait(1)  # A large store is checked while it is served.

    def stop(self) -> None:
        """Track what is waiting, save what was learned, and let go of the data folder."""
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
        try:
            with self._admitting:  # The day must not seem to go back between two requests.
                public = self.names.public(rows["device"], self.clock.now())
            rows = rows.select("time", public, "anchor", "rssi")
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

    def recalibrate(self) -> Lesson:
        with self._learning:
            with quietly():
                marks, current = self.marks.current(), self._learned()
                lesson = self._lessons.surveyed(self.site, marks, current, self._now())
            with self._tracking:
                self._catch_up()
                self._adopt(self.site, lesson.model)
                self._lessons.save(self._learned() or Model(method="bayes", site=self.site))
            self._lessons.note(lesson)
        return lesson

    def change_site(self, site: Site, save: Callable[[], None]) -> None:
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
        tracker = None
        if model and not (site.anchors or model.survey):
            model = None
        if site.anchors or model:
            tracker = Tracker(
                site=site, model=model, lateness=LATENESS_S, lag=HINDSIGHT_S, time_unit="s"
            )
        check()
        self._store_remaining_rows()
        self.site, self.names, self._taught = site, Names(site, self._key), model is not None
        self._paced, self.tracking_since = Paced(tracker) if tracker else None, time.monotonic()
        self.positions = []  # No tracker is left that would see those devices leave.

    def _now(self) -> float:
        """The time by the readings' own clock, where they have one."""
        tracker = self.tracker
        return tracker.clock if tracker and math.isfinite(tracker.clock) else self.clock.now()

    def _run(self) -> None:
        while not self._stopping.wait(_BEAT_S):
            self._catch_up()
        self._catch_up()
        self._store_remaining_rows()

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
        if not (paced := self._paced):
            return
        before = paced.tracker.final_until
        found = paced.step(usable if usable is not None and len(usable) else None, self.clock.now())
        if paced.tracker.final_until != before:
            shown = pl.col("device").replace_strict(
                self.names.shown, default=None, return_dtype=pl.String
            )
            self.positions = (
                self._current(paced.tracker.latest()).with_columns(name=shown).to_dicts()
            )
        self._store_rows(found)

    def _current(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Leave out the pseudonyms of a day that has ended."""
        ended = self.names.ended(rows["device"]) if len(rows) else []
        return rows.filter(~pl.col("device").is_in(ended)) if ended else rows

    def _store_rows(self, rows: pl.DataFrame) -> None:
        if len(rows := self._current(rows)):
            self.store.append("tracks", rows)

    def _store_remaining_rows(self) -> None:
        """A tracker that ends has no more hindsight to wait for."""
        with self._tracking, self._surviving():
            if self.tracker:
                self._store_rows(self.tracker.flush())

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
        if self._lessons.were_lost or (has_nodes and not self._taught):
            self._lessons.were_lost, self._taught = False, self._taught or has_nodes
            with suppress(InputError):  # There is nothing to learn from.
                self.recalibrate()

    def _save(self) -> None:
        self.store.save_clock()
        with self._tracking:
            if self.tracker and math.isfinite(self.tracker.clock):
                self._lessons.save(self.tracker.learned())
