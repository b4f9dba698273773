"""Files with no header. Their columns are called 1, 2, 3, and are told apart by what they hold."""

import re
from collections.abc import Sequence

import polars as pl

from radiofix.core.errors import InputError
from radiofix.core.ids import Labels
from radiofix.formats.columns import Schema

_VALUE = re.compile(r"\s*(-\d+([.,]\d+)?|\d+[.,]\d+)\s*")
_SAMPLE_ROWS = 2000


def holds_values(cells: Sequence[str], schema: Schema) -> bool:
    """Whether a line is data. A wide table's header may well name anchors by whole numbers."""
    if not schema.wide and any(cell.strip().isdecimal() for cell in cells):
        return True
    return any(_VALUE.fullmatch(cell) for cell in cells)


def numbered(cells: pl.DataFrame, schema: Schema, name: str) -> Schema:
    """Return the schema with a column's number for each field that the user has not named."""
    named = {field: cell for field, cell in schema.named.items() if cell.isdecimal()}
    sample = cells.head(_SAMPLE_ROWS).select(pl.all().str.strip_chars().replace("", None))
    free = {str(i + 1): c.drop_nulls() for i, c in enumerate(sample) if c.null_count() < len(c)}
    free = {number: column for number, column in free.items() if number not in named.values()}
    if schema.kind == "readings":
        named |= _readings_columns(free, named, schema, name)
    elif not named:
        orders = [order for order in schema.orders if len(order) == len(free)]
        named = dict(zip(orders[0], free, strict=True)) if orders else {}
        # Three numbers could be time, x, y or x, y, floor, and so on: ids must not be measures.
        ids = [free[named[field]] for field in ("id", "device", "floor") if field in named]
        if any(column.str.contains(r"^-?\d+[.,]\d+$").any() for column in ids):
            named = {}
    if missing := [field for field in schema.required if field not in named]:
        raise InputError(
            f"{name} has no header, and it is not clear which column is {missing[0]!r}. Add a "
            f"header, or number the columns: --column {missing[0]}=2."
        )
    return schema.naming(named)


def _readings_columns(
    free: dict[str, pl.Series], named: dict[str, str], schema: Schema, name: str
) -> dict[str, str]:
    found: dict[str, str] = {}

    def take(field: str, numbers: list[str]) -> None:
        if field not in named and len(numbers) == 1:
            found[field] = numbers[0]
            del free[numbers[0]]

    values = {n: c.str.replace(",", ".").cast(pl.Float64, strict=False) for n, c in free.items()}
    take("rssi", [n for n, v in values.items() if v.is_between(-126, -20).sum() > 0.9 * len(v)])
    take("anchor", [n for n, c in free.items() if _known_share(c, schema.anchor_ids) > 0.5])
    clocks = [
        n for n, c in free.items() if c.str.contains(r"^\d{10,}([.,]\d+)?$|\d:\d\d:\d\d").all()
    ]
    clocks = [n for n in clocks if not free[n].str.contains(r"^0|^(\w\w:){5}").any()]
    take("time", clocks or [n for n in list(free)[:1] if not values[n].null_count()])
    texts = [n for n, c in free.items() if values[n].null_count() or c.str.contains(r"^0\d").any()]
    if "anchor" not in named | found:
        take("anchor", texts if len(free) == 1 else [])
    else:
        take("device", texts)
        if "device" not in named | found and free and not named:
            raise InputError(
                f"{name} has no header. Number the device's column: --column device=2."
            )
    return found


def _known_share(column: pl.Series, known: Sequence[str]) -> float:
    return float((Labels.each(column.unique().to_list()).codes_in(known) >= 0).mean())
