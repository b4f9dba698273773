"""Keep ids as text in a spreadsheet, which would run `=1+1`.

A CSV cell that could start a formula gets an apostrophe in front, and so does one that already
looks escaped, so reading removes exactly what writing added. Plain numbers such as `-1` stay.
"""

import polars as pl

_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def escape(ids: pl.Series) -> pl.Series:
    risky = ids.str.contains(_FORMULA) & ~ids.str.contains(_NUMBER)
    return ("'" + ids).zip_with(risky, ids).alias(ids.name)


def unescape(cells: pl.Series) -> pl.Series:
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(bare.str.contains(_FORMULA) & ~bare.str.contains(_NUMBER), cells)
