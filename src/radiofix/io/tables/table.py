"""A table's cells as numbers and ids, with errors that point at the line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from logging import DEBUG, INFO
from typing import NoReturn, Self

import numpy as np
import polars as pl

from radiofix.data.ids import Labels, tidy
from radiofix.errors import InputError
from radiofix.io.tables.columns import Schema, plain_name
from radiofix.io.tables.ledger import Ledger, Reason
from radiofix.kernels.arrays import Bools, Floats
from radiofix.site.schema import METRES_PER_UNIT

LINE = "#"
_NO_VALUE = r"^(|-|n/?a|null|none|\\n|#n/a|#[a-z/0]+[!?])$"  # The last are a spreadsheet's errors.
_ODD = re.compile("[^!-&(-~]")  # in an id: a space, an apostrophe, or no plain character
_SPELLED_UNITS = {"metres": "m", "meters": "m", "feet": "ft"}
# One of radiofix's tables often serves as another: a survey as a truth, or a track as times.
_OWN_COLUMNS = {*("time", "device", "anchor", "rssi", "packet", "x", "y", "z", "floor")}
_OWN_COLUMNS |= {"radius", "zone", "silence", "randomised"}
_NOT_NEEDED = Reason("column", "not needed here", DEBUG)
_UNKNOWN = Reason("column", "of no use here", INFO)
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)'*[=+\-@\t\r]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """The recognised columns of a file or data frame, under their proper names."""

    name: str
    stem: str
    frame: pl.DataFrame  # with a column LINE
    units: dict[str, str | None]
    rest: pl.DataFrame  # the other columns, under their own names
    headings: dict[str, str] = field(default_factory=dict)  # of its own columns, as written
    schema: Schema = field(default=Schema("table", ()))
    ledger: Ledger = field(default_factory=Ledger)  # of what is in neither frame
    line_word: str = "row"
    comma_is_decimal: bool = False
    # Local times of the log's parts before and after this one, or None while those are unknown.
    around: tuple[Sequence[datetime], Sequence[datetime]] | None = ((), ())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return replace(
            parts[0],
            frame=pl.concat([part.frame for part in parts], how="diagonal_relaxed"),
            rest=pl.concat([part.rest for part in parts], how="diagonal_relaxed"),
        )

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.units

    @property
    def unused(self) -> tuple[str, ...]:
        return tuple(self.rest.columns)

    @property
    def unknown(self) -> list[str]:
        """The unused columns that none of radiofix's tables has."""
        return [name for name in self.unused if name not in _OWN_COLUMNS]

    @property
    def may_be_timeless(self) -> bool:
        """A survey's "timestamp" often only notes when each of its lone scans was taken."""
        is_named = plain_name(self.headings["time"]) == "time" or "time" in self.schema.named
        return self.schema.kind == "scans" and "device" not in self and not is_named

    def settled(self) -> Ledger:
        """Return the account of the table, if its rows and own columns are now used."""
        ledger, unknown = Ledger().add(self.ledger), self.unknown
        ledger.used.update({"row": len(self), "column": len(self.headings)})
        ledger.leave_out(_UNKNOWN, unknown, self.name)
        ledger.leave_out(_NOT_NEEDED, _OWN_COLUMNS.intersection(self.unused), self.name)
        return ledger

    def without(self, *columns: str) -> Self:
        """Return the table with some of its own columns, if it has them, among the others."""
        if not (gone := {c: self.headings[c] for c in columns if c in self}):
            return self
        return replace(
            self,
            frame=self.frame.drop(gone),
            units={c: unit for c, unit in self.units.items() if c not in gone},
            headings={c: cell for c, cell in self.headings.items() if c not in gone},
            rest=pl.DataFrame([*self.rest, *self.frame.select(list(gone)).rename(gone)]),
        )

    def with_column(self, name: str) -> Self:
        """Return the table with one of the other columns among its own."""
        return replace(self, frame=self.frame.with_columns(self.rest[name]))

    def where(self, row: int) -> str:
        return f"{self.name}, {self.line_word} {self.frame[LINE][row]}"

    def fail(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.where(row)}: {problem}")

    def refuse(self, bad: Bools, column: str, problem: str) -> None:
        """Stop at the first bad cell, if there is one, and quote it."""
        if bad.any():
            row = int(bad.argmax())
            cell = self.frame[column][row]
            if cell is None or not str(cell).strip():
                self.fail(row, f"{column} is empty.")
            self.fail(row, f"{column} is {str(cell)[:60]!r}, {problem}")

    def numbers(self, column: str) -> Floats:
        """Return a column with NaN for its empty cells."""
        cells = self.frame[column]
        if not cells.dtype.is_numeric():
            cells = self.text(column)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            values = self._typed_numbers(column)
        return values.to_numpy()

    def finite(self, column: str) -> Floats:
        values = self.numbers(column)
        self.refuse(~np.isfinite(values), column, "which is not a finite number.")
        return values

    def metres(self, column: str, *, required: bool) -> Floats:
        unit = self.units[column] or "m"
        unit = _SPELLED_UNITS.get(unit, unit)
        if unit not in METRES_PER_UNIT:
            raise InputError(f"{self.name}: {column} is in {unit!r}. Use m, cm, mm or ft.")
        values = self.finite(column) if required else self.numbers(column)
        self.refuse(np.isinf(values), column, "which is not a finite number.")
        return values * METRES_PER_UNIT[unit]

    def points(self, *, required: bool) -> Floats:
        """Return x and y in metres. A row with only one of them has neither."""
        x, y = (self.metres(axis, required=required) for axis in "xy")
        xy = np.column_stack((x, y))
        xy[np.isnan(x + y)] = np.nan
        return xy

    def text(self, column: str) -> pl.Series:
        cells = self.frame[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            raise InputError(f"{self.name}: {column} holds {cells.dtype}, not text or numbers.")
        if cells.dtype.is_float():  # pandas turns whole numbers into floats beside a gap.
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return cells.cast(pl.String)

    def labels(self, column: str, *, required: bool = True) -> Labels:
        if column not in self:
            return Labels.empty(len(self))
        distinct = pl.Categories.random()
        coding = pl.first().cast(pl.Categorical(distinct))
        cells = self.text(column).to_frame().lazy().select(coding).collect().to_series()
        codes = cells.to_physical().cast(pl.Int32).fill_null(-1)
        written = distinct.to_series()
        if column == "floor":  # pandas saves whole numbers so, beside a gap.
            written = written.str.replace(r"^(-?\d+)\.0$", "$1")
        names = written.fill_null("").to_list()
        if _ODD.search("".join(names)):
            names = [tidy(unescape(name.strip())) for name in names]
        labels = Labels.joined([Labels(tuple(names), codes.to_numpy())])
        if required:
            self.refuse(labels.codes < 0, column, "which is no id.")
        return labels

    def devices(self) -> Labels:
        """Without a column for it, the device is named after the file."""
        return self.labels("device") if "device" in self else Labels.same(self.stem, len(self))

    def _typed_numbers(self, column: str) -> pl.Series:
        cells = plain_numbers(self.text(column))
        commas = cells.str.contains(",", literal=True).fill_null(False)
        if commas.any():
            points = cells.str.contains(".", literal=True).fill_null(False)
            problem = "but this column has commas too. Use one decimal mark and no other."
            self.refuse(points.to_numpy(), column, problem)
            grouped = cells.filter(commas).str.contains(r"^-?[1-9]\d{0,2},\d{3}$").all()
            if grouped and not self.comma_is_decimal:
                problem = "where the comma could mark decimals or thousands. Write a point or none."
                self.refuse(commas.to_numpy(), column, problem)
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        bad = values.is_null() & ~cells.str.contains(_NO_VALUE).fill_null(True)
        self.refuse(bad.to_numpy(), column, "which is not a number.")
        return values


def plain_numbers(cells: pl.Series) -> pl.Series:
    """Undo how people type numbers: padded, in wide digits, with a unit or another minus."""
    return (
        cells.str.normalize("NFKC")
        .str.to_lowercase()
        .str.strip_chars()
        .str.replace(r"(\d)\s*dbm?$", "$1")
        .str.replace(r"^'?[\u2212\u2013-]\s*|^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
    )


def escape(name: str) -> str:
    """Keep an id as text in a spreadsheet, which would run `=1+1`.

    A CSV cell that could start a formula gets an apostrophe in front, and so does one that already
    looks escaped, so reading removes exactly what writing added. Plain numbers such as `-1` stay.
    """
    return f"'{name}" if _FORMULA.match(name) else name


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
