"""Files with no header. Their columns are called 1, 2, 3, and are told apart by what they hold."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from radiofix.data.ids import Labels
from radiofix.errors import InputError
from radiofix.io.sniffer_names import anchor_named_by
from radiofix.io.tables.columns import Schema

_SAMPLE_ROWS = 2000


def numbered(cells: pl.DataFrame, schema: Schema, name: str) -> Schema:
    """Return the schema with a column's number for each field that the user has not named."""
    fields = schema.required + schema.optional
    named = {f: cell for f, cell in schema.named.items() if cell.isdecimal() and f in fields}
    sample = cells.head(_SAMPLE_ROWS).select(pl.all().str.strip_chars().replace("", None))
    sample = sample.filter(pl.sum_horizontal(pl.all().is_not_null()) >= min(2, sample.width))
    free = {str(i + 1): c.drop_nulls() for i, c in enumerate(sample) if c.null_count() < len(c)}
    free = {number: column for number, column in free.items() if number not in named.values()}
    required = list(schema.required)
    if schema.kind == "readings":
        if schema.anchor_ids and anchor_named_by(name, schema.anchor_ids) in schema.anchor_ids:
            required.remove("anchor")
        named |= _readings_columns(free, named, schema, name, one_anchor="anchor" not in required)
    elif not named:
        orders = [order for order in schema.orders if len(order) == len(free)]
        named = dict(zip(orders[0], free, strict=True)) if orders else {}
        # Three numbers could be time, x, y or x, y, floor, and so on: ids must not be measures.
        ids = [free[named[field]] for field in ("id", "device", "floor") if field in named]
        if any(column.str.contains(r"^-?\d+[.,]\d+$").any() for column in ids):
            named = {}
    if missing := [field for field in required if field not in named]:
        raise _unclear(missing[0], schema, name)
    return replace(schema, named=named, wide=None)


def _unclear(field: str, schema: Schema, name: str) -> InputError:
    return InputError(
        f"{name} has no header, and it is not clear which column is {field!r}. "
        + schema.advice("Add a header", f"its number: --column {field}=2")
    )


def _readings_columns(
    free: dict[str, pl.Series],
    named: dict[str, str],
    schema: Schema,
    name: str,
    *,
    one_anchor: bool,
) -> dict[str, str]:
    found: dict[str, str] = {}

    def take(field: str, numbers: list[str]) -> None:
        if field not in named and len(numbers) == 1:
            found[field] = numbers[0]
            del free[numbers[0]]

    values = {n: c.str.replace(",", ".").cast(pl.Float64, strict=False) for n, c in free.items()}
    if "rssi" not in named and sum(v.is_between(-126, -20).any() for v in values.values()) > 3:
        raise InputError(
            f"{name} has no header. If it holds scans, add one that names the anchors."
        )
    take("rssi", [n for n, v in values.items() if v.is_between(-126, -20).sum() > 0.9 * len(v)])
    take("anchor", [n for n, c in free.items() if _known_share(c, schema.anchor_ids) > 0.5])
    clocks = [
        n for n, c in free.items() if c.str.contains(r"^\d{10,}([.,]\d+)?$|\d:\d\d:\d\d").all()
    ]
    clocks = [n for n in clocks if not free[n].str.contains(r"^0|^(\w\w:){5}").any()]
    take("time", clocks or [n for n in list(free)[:1] if not values[n].null_count()])
    texts = [n for n, c in free.items() if values[n].null_count() or c.str.contains(r"^0\d").any()]
    if "anchor" not in named | found and not one_anchor:
        take("anchor", texts if len(free) == 1 else [])
    else:
        take("device", texts)
        if "device" not in named | found and free and not named:
            raise _unclear("device", schema, name)
    return found


def _known_share(column: pl.Series, known: Sequence[str]) -> float:
    return float((Labels.each(column.unique().to_list()).codes_in(known) >= 0).mean())
