"""Keep ids as text in a spreadsheet, which would run `=1+1`.

A CSV cell that could start a formula gets an apostrophe in front, and so does one that already
looks escaped, so reading removes exactly what writing added. Plain numbers such as `-1` stay.
"""

import re

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)'*[=+\-@\t\r]")


def escape(name: str) -> str:
    return f"'{name}" if _FORMULA.match(name) else name


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
