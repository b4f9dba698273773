"""Wide tables: a row for each scan, and a column for each anchor."""

from typing import NamedTuple

import numpy as np
import polars as pl

from radiofix.core.arrays import Floats, Ints
from radiofix.core.ids import Labels
from radiofix.core.readings import WEAKEST_DBM
from radiofix.formats.columns import OtherTable, plain_name
from radiofix.formats.table import Table

NOT_HEARD = (100, -200)
_USUAL_DBM = (WEAKEST_DBM, -10)
_NEVER_ANCHORS = {
    "longitude",
    "latitude",
    "lon",
    "lng",
    "lat",
    "altitude",
    "z",
    "heading",
    "txpower",
}


class Heard(NamedTuple):
    """A table's levels. In a wide one, each has the row that it stood in."""

    row: Ints | None
    anchor: Labels
    rssi: Floats


def heard_in(table: Table) -> Heard:
    """A column is an anchor's if nearly all that it holds are signal strengths, or "not heard"."""
    names = [name for name in table.rest.columns if plain_name(name) not in _NEVER_ANCHORS]
    cells = table.rest.select(pl.selectors.by_name(names) & ~pl.selectors.nested())
    values = cells.select(pl.all().cast(pl.Float64, strict=False))
    rows, columns, levels = [], [], []
    for name, raw, column in zip(cells.columns, cells, values, strict=True):
        rssi = column.to_numpy()
        if column.null_count() > raw.null_count():
            typed = raw.cast(pl.String).str.contains(r"^\s*'?[\u2212\u2013-]\s*\d\d")
            if not typed.any():
                continue
            rssi = table.with_column(name).numbers(name)
        filled = np.flatnonzero((rssi == rssi) & (rssi != NOT_HEARD[0]) & (rssi != NOT_HEARD[1]))
        if _are_levels(rssi[filled]):
            rows.append(filled)
            columns.append(name.strip())
            levels.append(rssi[filled])
    if not any(map(len, rows)):
        raise OtherTable(
            f"{table.name} has no columns anchor and rssi, and no column of signal strengths among "
            f"{', '.join(repr(name[:40]) for name in table.rest.columns[:12])}. Give readings as "
            "time, device, anchor, rssi, or scans with a column of negative dBm for each anchor."
        )
    codes = np.repeat(np.arange(len(columns), dtype=np.int32), [len(own) for own in rows])
    anchor = Labels.joined([Labels(tuple(columns), codes)])
    return Heard(np.concatenate(rows), anchor, np.concatenate(levels))


def _are_levels(values: Floats) -> bool:
    """Most must be usual, unless the rest are one impossible value that stands for "not heard"."""
    odd = values[(values < _USUAL_DBM[0]) | (values > _USUAL_DBM[1])]
    if 2 * len(odd) <= len(values):
        return True
    return len(odd) < len(values) and not np.ptp(odd) and not WEAKEST_DBM <= odd[0] < 0
