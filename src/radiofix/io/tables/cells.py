"""A grid of cells as a table: which column is which, and which rows hold data."""

import re
from collections.abc import Sequence
from logging import DEBUG, INFO
from typing import NamedTuple

import polars as pl

from radiofix.errors import InputError
from radiofix.io.tables.columns import DATE_AND_TIME, EPOCH, Column, Schema, plain_name, unit_of
from radiofix.io.tables.delimited import Header
from radiofix.io.tables.ledger import Ledger, Reason
from radiofix.io.tables.table import LINE, Table
from radiofix.io.tables.times import is_time_of_day, with_days

_TITLE = Reason("row", "of titles or units", INFO)
_ABOVE = Reason("row", "of data above the header")
_EMPTY = Reason("row", "with nothing in it", DEBUG)
_HEADER = Reason("row", "repeating the header", INFO)
_REMARK = Reason("row", "of remarks")
_TOTALS = Reason("row", "of totals")
_TORN = Reason("row", "cut short")
_SPACER = Reason("column", "with no name and no values", DEBUG)

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|average|mean):?\s*$"
_LAST_ROWS = 5  # where a log's totals stand. Elsewhere they are refused, as no time.
_SAMPLE_ROWS = 20
_IDS = ("device", "anchor", "id")
_TIME_WORD = re.compile(r"time|date|epoch|unix|stamp|seen|ed_?at$", re.IGNORECASE)


class Origin(NamedTuple):
    schema: Schema
    name: str
    stem: str
    header: Header | None = None  # of delimited text


def table_of(
    cells: pl.DataFrame, origin: Origin, *, is_first: bool, is_cut_short: bool = False
) -> Table:
    """Return a part of a table. `cells` has a column LINE first."""
    name, text = origin.name, origin.header
    header = text.cells if text else cells.columns[1:]
    schema = origin.schema.for_header(header)
    cells = cells.rename(dict(zip(cells.columns[1:], map(str, range(len(header))), strict=True)))
    columns = _columns(cells, header, schema, name)
    ledger = Ledger()
    ledger.given.update({"row": len(cells), "column": len(header)})
    place = f"{name}, {'line' if text else 'row'}"
    if text and is_first:
        for reason, lines in ((_TITLE, text.titles), (_ABOVE, text.rows_above)):
            ledger.given["row"] += len(lines)
            ledger.set_aside(reason, len(lines), f"{place} {min(lines, default=0)}")
    for reason, rule in _rules(cells, columns, schema, text, is_cut_short=is_cut_short):
        if len(found := cells.filter(rule)):
            ledger.set_aside(reason, len(found), f"{place} {found[LINE][0]}")
            cells = cells.filter(~rule.fill_null(False))
    others: dict[str, str] = {}
    own = {at.position for at in columns.values()}
    for i, cell in enumerate(header):
        if i in own:
            continue
        if cell in others and not schema.required:
            raise InputError(f"{name} has two columns named {cell!r}.")
        if cell.strip() and cell not in others and not (text and text.numbered):
            others[cell] = str(i)
        elif cells[str(i)].null_count() < len(cells):
            others[f"column {i + 1}"] = str(i)
        else:
            ledger.leave_out(_SPACER, [f"column {i + 1}"], name)
    stated = dict(enumerate(text.units if text else ()))
    table = Table(
        name=name,
        stem=origin.stem,
        frame=cells.select(LINE, **{column: str(at.position) for column, at in columns.items()}),
        units={column: at.unit or stated.get(at.position) for column, at in columns.items()},
        headings={column: header[at.position] for column, at in columns.items()},
        rest=cells.select(*others.values()).rename({key: cell for cell, key in others.items()}),
        schema=schema,
        ledger=ledger,
        line_word="line" if text else "row",
        comma_is_decimal=bool(text and text.separator == ";"),
    )
    return with_days(table) if "date" in table else table


def _columns(
    cells: pl.DataFrame, header: Sequence[str], schema: Schema, name: str
) -> dict[str, Column]:
    """Match the names. A time that has none of its own is found by its values."""
    columns = schema.match(header, name)
    if "time" not in schema.required + schema.optional:
        return columns
    taken = {at.position for at in columns.values()}
    others = [i for i in range(len(header)) if i not in taken]
    if "time" not in columns:
        sample = cells.drop(LINE).head(_SAMPLE_ROWS).get_columns()
        times = [i for i in others if _holds_times(sample[i], header[i])]
        if not times and "time" in set(schema.required) - set(schema.inferred):
            raise schema.lacking(["time"], header, name)
        hits = [Column(i, unit_of(header[i])) for i in times]
        return columns | {"time": schema.only("time", hits, header, name)} if hits else columns
    days = [i for i in others if plain_name(header[i]) in ("date", "day")]
    if days and is_time_of_day(cells[str(columns["time"].position)]):
        columns["date"] = Column(days[0], None)
    return columns


def _holds_times(cells: pl.Series, heading: str) -> bool:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Date):
        return False
    spelling = f"{DATE_AND_TIME}|{EPOCH}" if _TIME_WORD.search(heading) else DATE_AND_TIME
    values = [str(cell).strip() for cell in cells.to_list() if cell is not None]
    times = [value for value in values if re.fullmatch(spelling, value)]
    # A workbook gives each of its days a time.
    return 2 * len(times) > len(values) and not all("00:00:00" in time for time in times)


def _rules(
    cells: pl.DataFrame,
    columns: dict[str, Column],
    schema: Schema,
    header: Header | None,
    *,
    is_cut_short: bool,
) -> list[tuple[Reason, pl.Expr]]:
    """Return how to know the rows that are no data. A clean table needs none of them."""
    every, own = cells.columns[1:], {column: str(at.position) for column, at in columns.items()}
    telling = list(own.values()) if schema.required else every
    if not (len(cells) and telling):
        return []

    def blank(keys: Sequence[str]) -> pl.Expr:
        texts = (pl.selectors.by_name(keys) & ~pl.selectors.nested()).cast(pl.String)
        return ~pl.any_horizontal(False, texts.str.strip_chars().fill_null("") != "")

    rules = []
    first_is_id = any(own.get(column) == "0" for column in _IDS)
    has_label = bool(header) and len(every) > 1 and cells["0"].dtype == pl.String
    if any(cells[key].null_count() for key in (telling[-1], max(telling, key=int))):
        rules += [(_EMPTY, blank(every)), (_REMARK, blank(telling))]
        if has_label:
            is_value = "0" in own.values() and not first_is_id
            start = r"^\s*(#|```|\p{L}.*\p{L}{3})" if is_value else r"^(#|```)"
            rules.append((_REMARK, pl.col("0").str.contains(start) & blank(every[1:])))
    if not header:
        return rules
    labels = cells["0"].tail(_LAST_ROWS if schema.required else len(cells))
    if has_label and "id" not in own and labels.str.contains(_TOTAL).any():
        total = pl.col("0").str.contains(_TOTAL)
        gaps = pl.any_horizontal(pl.col(telling).is_null())
        rules.append((_TOTALS, total & gaps if first_is_id else total))
    if not header.numbered and set(cells.dtypes[1:]) == {pl.String}:  # as files joined end to end
        names = {str(i): cell for i, cell in enumerate(header.cells) if cell}
        again = [pl.col(i).str.strip_chars(' \t"\ufeff') == cell for i, cell in names.items()]
        if cells.select(again[-1].any()).item():
            rules.append((_HEADER, pl.all_horizontal(again)))
    if is_cut_short and "rssi" in own and len(cells) > 1:
        # A short last row is kept if it says when, who and where.
        needed = [own[column] for column in ("time", "device", "anchor") if column in own]
        gaps = pl.any_horizontal(False, pl.col(needed).is_null())
        rules.append((_TORN, (pl.col(LINE) == cells[LINE][-1]) & gaps))
    return rules


def flattened(cells: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Where the columns are nested, give each field a column, and each item of a list a row."""

    def is_complete() -> bool:
        flat = [name for name, kind in cells.schema.items() if not kind.is_nested()]
        return schema.candidates(flat).keys() >= set(schema.required)

    while not is_complete():
        nested = [name for name, kind in cells.schema.items() if kind == pl.Struct]
        lists = [name for name, kind in cells.schema.items() if kind == pl.List(pl.Struct)]
        if not nested and len(lists) == 1 and schema.wide:
            if not schema.candidates(cells.columns).keys() & {"time", "scan"}:
                cells = cells.with_columns(scan=LINE)
            cells, nested = cells.explode(lists, empty_as_null=True), lists
        if not nested:
            break
        outer = cells[nested[0]]
        names = [f"{outer.name}.{n}" if n in cells.columns else n for n in outer.struct.fields]
        cells = cells.drop(outer.name).hstack(outer.struct.rename_fields(names).struct.unnest())
    return cells
