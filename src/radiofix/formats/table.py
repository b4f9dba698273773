"""A table's cells as numbers and ids, with errors that point at the line."""

from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Floats
from radiofix.core.errors import InputError
from radiofix.core.ids import Labels
from radiofix.core.site import METRES_PER_UNIT
from radiofix.formats.escaping import unescape

LINE = "#"
_NO_VALUE = ["", "-", "na", "n/a", "#n/a", "null", "none", "\\n"]
_SPELLED_UNITS = {"metres": "m", "meters": "m", "feet": "ft"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """The recognised columns of a file or data frame, under their proper names."""

    name: str
    stem: str
    frame: pl.DataFrame  # with a column LINE
    units: dict[str, str | None]
    rest: pl.DataFrame  # the other columns, under their own names
    guessed: frozenset[str] = frozenset()  # columns that were found by another name
    line_word: str = "row"
    comma_is_decimal: bool = False

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.units

    @property
    def unused(self) -> tuple[str, ...]:
        return tuple(self.rest.columns)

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
        distinct = pl.Categories.random()
        coding = pl.first().cast(pl.Categorical(distinct))
        cells = self.text(column).to_frame().lazy().select(coding).collect().to_series()
        codes = cells.to_physical().cast(pl.Int32).fill_null(-1)
        names = tuple(unescape((cell or "").strip()) for cell in distinct.to_series().to_list())
        labels = Labels.joined([Labels(names, codes.to_numpy())])
        if required:
            self.refuse(labels.codes < 0, column, "which is no id.")
        return labels

    def _typed_numbers(self, column: str) -> pl.Series:
        """Read numbers as people type them: padded, with a decimal comma, a dash or a unit."""
        cells = (
            self.text(column)
            .str.to_lowercase()
            .str.strip_chars()
            .str.replace(r"^'?[\u2212\u2013-]\s*", "-")
            .str.replace(r"(\d)\s*dbm?$", "$1")
        )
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
        bad = values.is_null() & ~cells.is_in(_NO_VALUE).fill_null(True)
        self.refuse(bad.to_numpy(), column, "which is not a number.")
        return values
