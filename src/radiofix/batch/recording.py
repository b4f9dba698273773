"""A recording of any size, and the external merge sort that makes it.

Rows are sorted a run at a time, and spooled in small blocks. Taken in the order of their first
rows, the blocks of all runs yield the whole in order, with only one block of each run held open.
An input of one run is sorted and done.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from radiofix.batch.rows import Rows, in_order
from radiofix.batch.spill import Spool
from radiofix.data.ids import Labels, id_key
from radiofix.data.readings import COLUMNS, Readings
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Floats, Ints, owners_of

_SAMPLE, _SAMPLE_EXCERPT = 200_000, 2000
RUN_ROWS = 2_000_000
BLOCK_ROWS = 16_000

_SortKey = tuple[str, float]  # a device's key, and a time


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """Any number of readings, in order of device and time, a batch at a time.

    A device's readings may run on from one batch into the next, under the same name.
    """

    batches: tuple[Callable[[], Readings], ...]
    anchor_ids: tuple[str, ...]
    dated: bool
    heard: Floats  # (3, anchors): each one's count of readings, and its first and last time
    sample: Readings  # an even sample, for checks
    # Each reading's position and floor, if its row has them and they were asked for.
    xy: Floats | None = None
    floor: Labels | None = None
    # For scans without time: the device to show for each. In a batch, each is its own device.
    untimed_scans: Labels | None = None

    @classmethod
    def of(cls, batches: Iterable[Readings], *, dated: bool, rows: int = 0) -> Self:
        """Keep one batch or more, of about `rows` in all. The first stays in memory."""
        spool, kept, tallies, samples = Spool(), list[Callable[[], Readings]](), [], []
        for readings in batches:
            size = len(readings.time)
            kept.append(spool.put(readings, rows=size if kept else 0))
            tallies.append(_heard(readings))
            share = math.ceil(_SAMPLE * size / max(rows, size, 1))
            samples.append(readings.sample(share, _SAMPLE_EXCERPT) if size else readings)
        count, first, last = np.swapaxes(tallies, 0, 1)
        return cls(
            batches=tuple(kept),
            anchor_ids=readings.anchor_ids,
            dated=dated,
            heard=np.array([count.sum(axis=0), first.min(axis=0), last.max(axis=0)]),
            sample=Readings.joined(samples),
        )

    def __iter__(self) -> Iterator[Readings]:
        return (batch() for batch in self.batches)

    @property
    def count(self) -> int:
        return int(self.heard[0].sum())

    @property
    def span(self) -> tuple[float, float]:
        return self.heard[1].min(), self.heard[2].max()

    @property
    def readings(self) -> Readings:
        """All of them, in memory."""
        return Readings.joined(list(self), running_on=True)

    @property
    def scan_rows(self) -> Ints:
        """For scans without time, the row that each stay came from."""
        return np.array(self.readings.stay_devices, dtype=str).astype(np.int64)

    def changed(self, change: Callable[[Rows], Rows]) -> "Recording":
        """Return the readings after a change to each batch's rows, sorted again."""
        return sort((change(self._rows(batch)) for batch in self), whole=len(self.batches) == 1)

    def _rows(self, batch: Readings) -> Rows:
        numbers = pl.DataFrame({"time": batch.time, "rssi": batch.rssi, "packet": batch.packet})
        if self.xy is not None:
            numbers = numbers.with_columns(x=self.xy[:, 0], y=self.xy[:, 1])
        device = Labels(batch.device_ids, batch.device[owners_of(batch.starts)])
        floor = self.floor or Labels.empty(len(numbers))
        return Rows(numbers, device, Labels(batch.anchor_ids, batch.anchor), floor, self.dated)

    def device_ids(self, like: Iterable[str] | None = None) -> tuple[str, ...]:
        """Return the devices that some names could mean, or all. An only device always counts."""
        keys = None if like is None else {id_key(name).casefold() for name in like}
        found: dict[str, None] = {}
        few: set[str] = set()
        for readings in self:
            names = readings.device_ids
            few.update(names[:2])
            found |= dict.fromkeys(n for n in names if keys is None or id_key(n).casefold() in keys)
        return tuple(few if len(few) == 1 else found)


def _heard(readings: Readings) -> Floats:
    anchors = len(readings.anchor_ids)
    first, last = np.full((2, anchors), [[np.inf], [-np.inf]])
    np.minimum.at(first, readings.anchor, readings.time)
    np.maximum.at(last, readings.anchor, readings.time)
    return np.array([np.bincount(readings.anchor, minlength=anchors), first, last])


class _Block(NamedTuple):
    first: _SortKey
    rows: int
    take: Callable[[], Readings]


def sort(parts: Iterable[Rows], *, whole: bool = False) -> Recording:
    """Sort one part or more, and drop exact repeats.

    With `whole` the result is one batch. Without, all parts must number their anchors alike, and
    may carry no positions.
    """
    spool, blocks, run = Spool(), list[_Block](), list[Rows]()
    given, run_start, dated = 0, 0, False
    for part in parts:
        if given - run_start >= RUN_ROWS and not whole:
            blocks += _spooled(_emptied(run).sorted(), spool)
            run_start = given
        run.append(part)
        given, dated = given + len(part), dated or part.dated
    if blocks:
        blocks += _spooled(_emptied(run).sorted(), spool)
        recording = Recording.of(_merged(blocks), dated=dated, rows=given)
    elif any("x" in part.numbers for part in run):
        recording = _with_positions(_emptied(run))
    else:
        recording = Recording.of([_emptied(run).sorted()], dated=dated)
    warn_of_repeats(given - recording.count)
    return recording


def warn_of_repeats(repeats: int) -> None:
    if repeats:
        log.warning(f"Set aside {counted(repeats, 'row')} that repeated another exactly.")


def _emptied(run: list[Rows]) -> Rows:
    rows = Rows.joined(run)
    run.clear()
    return rows


def _with_positions(rows: Rows) -> Recording:
    columns = [*rows.columns(), np.arange(len(rows))]
    readings, (order,) = in_order(rows.device, rows.anchors.names, columns)
    xy = rows.numbers.select("x", "y").to_numpy()[order]
    floor = rows.floor.taken(order) if rows.floor.names else None
    return replace(Recording.of([readings], dated=rows.dated), xy=xy, floor=floor)


def _spooled(run: Readings, spool: Spool) -> Iterator[_Block]:
    for start in range(0, len(run.time), BLOCK_ROWS):
        block = run.rows(start, start + BLOCK_ROWS)
        first = id_key(block.device_ids[0]), float(block.time[0])
        yield _Block(first, len(block.time), spool.put(block, rows=len(block.time)))


def _merged(blocks: list[_Block]) -> Iterator[Readings]:
    blocks.sort(key=lambda block: block.first, reverse=True)
    held: list[Readings] = []
    spelling: dict[str, str] = {}
    while blocks:
        rows = 0
        while blocks and rows < RUN_ROWS:
            rows += blocks[-1].rows
            held.append(blocks.pop().take())
        # No block that is still spooled has a row before this one's first.
        ends = [_rows_before(own, blocks[-1].first) if blocks else len(own.time) for own in held]
        ready = [own.rows(0, end) for own, end in zip(held, ends, strict=True) if end]
        held = [own.rows(end) for own, end in zip(held, ends, strict=True) if end < len(own.time)]
        if ready:
            batch = _interleaved(ready, spelling)
            spelling = {id_key(batch.device_ids[-1]): batch.device_ids[-1]}
            yield batch


def _rows_before(block: Readings, place: _SortKey) -> int:
    key, time = place
    names, devices = block.device_ids, block.device.tolist()
    stay = bisect_left(devices, key, key=lambda device: id_key(names[device]))
    start = int(block.starts[stay])
    if stay == len(devices) or id_key(names[devices[stay]]) != key:
        return start
    return start + int(np.searchsorted(block.time[start : block.starts[stay + 1]], time))


def _interleaved(blocks: list[Readings], spelling: dict[str, str]) -> Readings:
    """Sort blocks into one batch. A device that runs on from the last batch keeps its spelling."""
    device = Labels.joined([Labels(block.device_ids, block.device) for block in blocks])
    sizes = np.concatenate([np.diff(block.starts) for block in blocks])
    first, *others = device.names
    device = Labels((spelling.get(id_key(first), first), *others), np.repeat(device.codes, sizes))
    columns = [np.concatenate([getattr(block, name) for block in blocks]) for name in COLUMNS]
    return in_order(device, blocks[0].anchor_ids, columns)[0]
