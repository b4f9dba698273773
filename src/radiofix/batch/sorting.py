"""An external merge sort of readings, by device and time.

Rows are sorted a run at a time, and shelved in small blocks. Taken in the order of their first
rows, the blocks of all runs yield the whole in order, with only one block of each run held open.
An input of one run is sorted and done.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from radiofix.batch.rows import Recording, Rows, in_order
from radiofix.batch.spill import Shelf
from radiofix.batch.traffic import Traffic
from radiofix.data.ids import Labels, id_key
from radiofix.data.readings import COLUMNS, Readings
from radiofix.errors import counted, log

RUN_ROWS = 2_000_000
BLOCK_ROWS = 16_000

_Place = tuple[str, float]  # in the order: a device's key, and a time


class _Block(NamedTuple):
    first: _Place
    rows: int
    take: Callable[[], Readings]


def sort(parts: Iterable[Rows], *, whole: bool = False) -> Traffic:
    """Sort one part or more, and drop exact repeats.

    With `whole` the result is one batch. Without, all parts must number their anchors alike, and
    may carry no positions.
    """
    given, dated = 0, False

    def runs() -> Iterator[tuple[Recording, bool]]:
        """Yield each run, and whether it is the last."""
        nonlocal given, dated
        waiting: list[Rows] = []
        rows = 0
        for part in parts:
            if rows >= RUN_ROWS and not whole:
                yield _run(waiting), False
                rows = 0
            waiting.append(part)
            rows, given, dated = rows + len(part), given + len(part), dated or part.dated
        yield _run(waiting), True

    shelf, blocks = Shelf(), list[_Block]()
    for run, last in runs():
        if last and not blocks:
            traffic = Traffic.of([run])
            break
        blocks += _shelved(run.readings, shelf)
        del run
    else:
        batches = (Recording(readings=batch, dated=dated) for batch in _merged(blocks))
        traffic = Traffic.of(batches, rows=given)
    warn_of_repeats(given - traffic.count)
    return traffic


def warn_of_repeats(repeats: int) -> None:
    if repeats:
        log.warning(f"Set aside {counted(repeats, 'row')} that repeated another exactly.")


def _run(waiting: list[Rows]) -> Recording:
    rows = Rows.joined(waiting)
    waiting.clear()
    return rows.sorted()


def _shelved(run: Readings, shelf: Shelf) -> Iterator[_Block]:
    for start in range(0, len(run.time), BLOCK_ROWS):
        block = run.rows(start, start + BLOCK_ROWS)
        first = id_key(block.device_ids[0]), float(block.time[0])
        yield _Block(first, len(block.time), shelf.put(block, rows=len(block.time)))


def _merged(blocks: list[_Block]) -> Iterator[Readings]:
    blocks.sort(key=lambda block: block.first, reverse=True)
    held: list[Readings] = []
    spelling: dict[str, str] = {}
    while blocks:
        rows = 0
        while blocks and rows < RUN_ROWS:
            rows += blocks[-1].rows
            held.append(blocks.pop().take())
        # No block that is still shelved has a row before this one's first.
        ends = [_rows_before(own, blocks[-1].first) if blocks else len(own.time) for own in held]
        ready = [own.rows(0, end) for own, end in zip(held, ends, strict=True) if end]
        held = [own.rows(end) for own, end in zip(held, ends, strict=True) if end < len(own.time)]
        if ready:
            batch = _interleaved(ready, spelling)
            spelling = {id_key(batch.device_ids[-1]): batch.device_ids[-1]}
            yield batch


def _rows_before(block: Readings, place: _Place) -> int:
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
