"""Wide tables: a row for each scan, and a column for each anchor."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radiofix.data.ids import Labels, tidy
from radiofix.data.readings import WEAKEST_DBM, is_possible_rssi
from radiofix.errors import counted
from radiofix.io.tables.columns import OtherTable, plain_name
from radiofix.io.tables.ledger import Ledger, Reason, quoted
from radiofix.io.tables.table import Table, plain_numbers
from radiofix.kernels.arrays import Floats, Ints

NOT_HEARD = (100, -200)
_USUAL_DBM = (WEAKEST_DBM, -10)
_NEVER_ANCHORS = re.compile(
    r"longitude|latitude|lon|lng|lat|altitude|z|heading|yaw|pitch|roll|[agm][xyz]|temp(erature)?"
    r"|(tx|ref|measured)power|noise(floor)?|threshold|(acc(el)?|gyro?|mag)[xyz]"
)
_LEVEL_WORDS = ("rssi", "rss", "dbm", "signal")
# Of several columns about one anchor, the plain one is used, or else the earliest of these.
_STATISTICS = (
    *("mean", "avg", "average", "median", "max", "maximum", "strongest", "best"),
    *("min", "minimum", "weakest", "std", "stdev", "var", "sum", "total", "count"),
)

_SUMMARY = Reason("column", "of statistics, not of anchors")
_NO_LEVELS = Reason("column", "that could be an anchor's, but for a name or negative dBm")


def heard_in(table: Table) -> tuple[Table, Ints, Labels, Floats]:
    """Return the table without its levels' columns, and each level's row, anchor and rssi.

    A column is an anchor's if nearly all that it holds are signal strengths, or "not heard".
    """
    names = table.rest.select(~pl.selectors.nested()).columns
    known = _known(names, table.schema.anchor_ids)
    levels: dict[str, tuple[Ints, Floats]] = {}
    doubtful, unsigned = [], []
    cast = table.rest.select(pl.selectors.by_name(names).cast(pl.Float64, strict=False))
    for name, column in zip(names, cast, strict=True):
        if name not in known and _NEVER_ANCHORS.fullmatch(plain_name(name)):
            continue
        rssi = _numbers(table, name, column)
        filled = np.flatnonzero((rssi == rssi) & (rssi != NOT_HEARD[0]) & (rssi != NOT_HEARD[1]))
        is_named = not re.fullmatch(r"column \d+", name)
        if len(rssi) == len(table) and _are_levels(rssi[filled]) and is_named:
            levels[name] = filled, rssi[filled]
        elif name in known or (rssi[filled] < _USUAL_DBM[1]).any() or _is_level_name(name):
            doubtful.append(name)
        if name not in levels and len(filled) and _are_levels(-rssi[filled]):
            unsigned.append(name)
    summaries = _summaries(list(levels), known)
    anchors = [name for name in levels if name not in summaries]
    if not any(len(levels[name][0]) for name in anchors) and (unsigned or not known):
        raise _no_levels(table, unsigned)
    ledger = Ledger().add(table.ledger)
    ledger.used["column"] += len(anchors)
    ledger.leave_out(_SUMMARY, summaries, table.name)
    ledger.leave_out(_NO_LEVELS, doubtful, table.name)
    table = replace(table, rest=table.rest.drop(*levels, *doubtful), ledger=ledger)
    row = np.concatenate([np.empty(0, np.int64), *(levels[name][0] for name in anchors)])
    rssi = np.concatenate([np.empty(0), *(levels[name][1] for name in anchors)])
    sizes = [len(levels[name][0]) for name in anchors]
    codes = np.repeat(np.arange(len(anchors), dtype=np.int32), sizes)
    if (filler := _filler(rssi)) is not None:
        keep = rssi != filler
        cells = counted(int((~keep).sum()), "cell")
        note = f"{table.name}: its lowest level, {filler:g}, fills {cells}, and means not heard."
        ledger.note(("filler", filler), table.name, note)
        row, rssi, codes = row[keep], rssi[keep], codes[keep]
    ids = tuple(known.get(name) or tidy(name) for name in anchors)
    return table, row, Labels.joined([Labels(ids, codes)]), rssi


def _numbers(table: Table, name: str, cast: pl.Series) -> Floats:
    """Return no numbers for a column of text. One that is mostly levels must be so throughout."""
    cells = table.rest[name]
    if cast.null_count() == cells.null_count():
        return cast.to_numpy()
    texts = plain_numbers(cells.cast(pl.String).drop_nulls().unique())
    is_level = texts.str.contains(r"^-\d{2,3}([.,]\d+)?$")
    if not is_level.any() or is_level.sum() < texts.str.contains(r"\p{L}{2}").sum() - 1:
        return np.empty(0)
    return table.with_column(name).numbers(name)


def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name) if word]


def _is_level_name(name: str) -> bool:
    return not set(_words(name)).isdisjoint(_LEVEL_WORDS)


def _known(names: list[str], anchor_ids: Sequence[str]) -> dict[str, str]:
    """Return the site's id for each column that has one, such as `door` for `rssi_door`."""
    affix = rf"(?i)^({'|'.join(_LEVEL_WORDS)})[ _.-]|[ _.-]\(?({'|'.join(_LEVEL_WORDS)})\)?$"
    if not anchor_ids:
        return {}
    codes = Labels.each(names).codes_in(anchor_ids)
    if (codes < 0).all():
        codes = Labels.each([re.sub(affix, "", name) for name in names]).codes_in(anchor_ids)
    return {name: anchor_ids[code] for name, code in zip(names, codes, strict=True) if code >= 0}


def _summaries(names: list[str], known: dict[str, str]) -> list[str]:
    """Return the likes of `mean`, and of `hall_min` beside `hall` or `hall_mean`."""
    ranks = {}
    best_of: dict[tuple[str, ...], int] = {(): -1}
    for name in names:
        words = [word for word in _words(name) if word not in _LEVEL_WORDS]
        subject = tuple(word for word in words if word not in _STATISTICS)
        rank = max((_STATISTICS.index(w) for w in words if w in _STATISTICS), default=-1)
        ranks[name] = subject, rank
        best_of[subject] = min(rank, best_of.get(subject, rank))
    return [n for n, (subject, rank) in ranks.items() if rank > best_of[subject] and n not in known]


def _are_levels(values: Floats) -> bool:
    """Most must be usual, unless the rest are one impossible value that stands for "not heard"."""
    odd = values[(values < _USUAL_DBM[0]) | (values > _USUAL_DBM[1])]
    if 2 * len(odd) <= len(values):
        return True
    return len(odd) < len(values) and not np.ptp(odd) and not is_possible_rssi(odd[0])


def _filler(rssi: Floats) -> float | None:
    """Real levels thin out toward the weakest, so a heap there was put in for "not heard"."""
    weak = rssi[(rssi >= WEAKEST_DBM) & (rssi < -85)]
    if not len(weak) or (lowest := weak.min()) > -90 or lowest % 1:
        return None
    count = np.count_nonzero(weak == lowest)
    above = np.ceil(weak[(weak > lowest) & (weak <= lowest + 5)] - lowest).astype(int)
    is_heap = count > 2 * np.bincount(above).max(initial=0) and count > 0.01 * len(rssi)
    return float(lowest) if is_heap and count >= (2 if lowest <= -100 else 10) else None


def _no_levels(table: Table, unsigned: list[str]) -> OtherTable:
    if not len(table):
        return OtherTable(f"{table.name} has no rows below its header, {quoted(table.unused)}.")
    remedy = (
        "Give readings as time, device, anchor, rssi, or scans with a column of negative dBm for "
        "each anchor."
    )
    if unsigned:
        remedy = f"If {quoted(unsigned)} hold levels, give them in dBm, with the minus sign."
    if nested := table.rest.select(pl.selectors.nested()).columns:
        remedy = (
            f"There is a nested list in {quoted(nested)}. A row may have one, of objects that each "
            "have an anchor and an rssi."
        )
    return OtherTable(
        f"{table.name} has no columns anchor and rssi, and no column of signal strengths among "
        f"{quoted(table.unused)}. {remedy}"
    )
