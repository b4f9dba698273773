"""Column names as people write them: `RSSI (dBm)` is `rssi`, in dBm."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

from radiofix.errors import InputError
from radiofix.io.tables.ledger import quoted

_ANCHOR = "anchor anchorid sensor sensorid sensormac sniffer node nodeid receiver gateway bssid ap"
_OTHER_NAMES = {
    "time": "timestamp datetime ts t epoch unixtime",
    "device": "deviceid devicemac mac macaddress address client clientmac stationmac tag tagid",
    "anchor": _ANCHOR,
    "id": f"{_ANCHOR} name mac",
    "rssi": "rss signal signalstrength dbm rssidbm",
    "packet": "packetid seq seqno sequence sequencenumber",
    "x": "posx xpos positionx",
    "y": "posy ypos positiony",
    "z": "posz zpos positionz height",
    "floor": "floorid storey",
    "scan": "scanid",
}
_LAST_RESORTS = {"device": "src srcmac sourcemac sourceaddress addr transmitter wlansa"}
ACCELEROMETER, GYROSCOPE, COMPASS = ("ax", "ay", "az"), ("gx", "gy", "gz"), ("mx", "my", "mz")
ROTATION = ("qx", "qy", "qz", "qw")
SENSOR_COLUMNS = (*ACCELEROMETER, *GYROSCOPE, *COMPASS, *ROTATION)
COLUMN_NAMES = (*_OTHER_NAMES, "length", "dx", "dy", *SENSOR_COLUMNS)
EPOCH = r"1\d{9}(?:\d{3})*(?:[.,]\d+)?"
_DAY = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4},?|[A-Za-z, ]{3,20} \d\d?[\w, ]{0,20}"
DATE_AND_TIME = rf"(?:{_DAY})[T_ ]{{1,3}}\d\d?:\d\d.{{0,30}}"
_UNIT = re.compile(r"\s*[(\[]\s*(.*?)\s*[)\]]$|[ _](m|cm|mm|ft|s|ms|us|ns|dbm|utc)$")


class OtherTable(InputError):
    """It lacks the columns of the kind of table that was expected."""


class Column(NamedTuple):
    position: int
    unit: str | None


@dataclass(frozen=True, slots=True)
class Schema:
    """The columns of one kind of table."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    orders: tuple[tuple[str, ...], ...] = ()  # of the columns, in a file with no header
    anchor_ids: tuple[str, ...] = ()  # the site's, by which such a file's anchors are found
    named: Mapping[str, str] = field(default_factory=dict)  # by the user: x is "LONGITUDE"
    nameable: bool = True  # The user has --column, --time-unit and --date-order for this table.
    inferred: tuple[str, ...] = ()  # required columns that a reader may be able to do without
    wide: "Schema | None" = None  # for a table that has none of the required columns but time

    def naming(self, columns: Mapping[str, str]) -> Self:
        return replace(self, named=columns)

    def advice(self, edit: str, option: str) -> str:
        """Return a remedy that names an option only where the user has it."""
        return f"{edit}, or give {option}." if self.nameable else f"{edit}."

    def for_header(self, header: Sequence[str]) -> "Schema":
        if not self.wide or self.candidates(header).keys() & set(self.required) - {"time"}:
            return self
        return replace(
            self.wide, anchor_ids=self.anchor_ids, named=self.named, nameable=self.nameable
        )

    def candidates(self, header: Sequence[str]) -> dict[str, list[Column]]:
        """Return the cells that could name each column. Its own name wins over other names."""
        cells = [_split_unit(cell) for cell in header]
        given = {name: _split_unit(cell)[0] for name, cell in self.named.items()}
        found = {}
        for name in self.required + self.optional:
            others = [
                key
                for key in (name, *_OTHER_NAMES.get(name, "").split())
                if key not in given.values()
            ]
            last = [key for key in _LAST_RESORTS.get(name, "").split() if key not in given.values()]
            for spellings in ([given.get(name)], [name] if name in others else [], others, last):
                hits = [Column(i, unit) for i, (key, unit) in enumerate(cells) if key in spellings]
                if hits:
                    found[name] = hits
                    break
        return found

    def match(self, header: Sequence[str], where: str) -> dict[str, Column]:
        """Return the columns. The time may be missing yet, since its values can show it too."""
        found = self.candidates(header)
        missing = [name for name in self.required if name not in found]
        if set(missing) - {"time", *self.inferred}:
            raise self.lacking(missing, header, where)
        return {name: self.only(name, hits, header, where) for name, hits in found.items()}

    def lacking(self, missing: Sequence[str], header: Sequence[str], where: str) -> OtherTable:
        return OtherTable(
            f"{where}: no column {' or '.join(map(repr, missing))} among {quoted(header)}. "
            f"A table of {self.kind} needs a header with {', '.join(self.required)}. "
            + self.advice("Add or rename a column", f"--column {missing[0]}=NAME")
        )

    def only(self, name: str, hits: list[Column], header: Sequence[str], where: str) -> Column:
        if len(hits) > 1:
            cells = [header[hit.position] for hit in hits]
            remedy = self.advice(f"Call only one of them {name!r}", f"--column {name}=NAME")
            if len(set(map(plain_name, cells))) == 1:
                remedy = "Rename all but one."
            raise InputError(
                f"{where}: {' and '.join(map(repr, cells))} could each be {name!r}. {remedy}"
            )
        return hits[0]


def plain_name(cell: str) -> str:
    return _split_unit(cell)[0]


def unit_of(cell: str) -> str | None:
    return _split_unit(cell)[1]


@lru_cache(maxsize=4096)
def _split_unit(cell: str) -> tuple[str, str | None]:
    name, unit = cell.strip().casefold(), None
    if suffix := _UNIT.search(name):
        name, unit = name[: suffix.start()], suffix[1] or suffix[2]
    return re.sub(r"[\W_]", "", name), unit
