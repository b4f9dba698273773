"""Column names as people write them: `RSSI (dBm)` is `rssi`, in dBm."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from radiofix.core.errors import InputError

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
}
COLUMN_NAMES = (*_OTHER_NAMES, "length", "dx", "dy", *(s + a for s in "agmq" for a in "xyz"), "qw")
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
    wide: "Schema | None" = None  # for a table that has none of the required columns but time

    def naming(self, columns: Mapping[str, str]) -> Self:
        return replace(self, named=columns, wide=self.wide and self.wide.naming(columns))

    def for_header(self, header: Sequence[str]) -> "Schema":
        long = self.candidates(header).keys() & set(self.required) - {"time"}
        return self.wide if self.wide and not long else self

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
            for spellings in ([given.get(name)], [name] if name in others else [], others):
                hits = [Column(i, unit) for i, (key, unit) in enumerate(cells) if key in spellings]
                if hits:
                    found[name] = hits
                    break
        return found

    def match(self, header: Sequence[str], where: str) -> dict[str, Column]:
        found = self.candidates(header)
        if missing := [name for name in self.required if name not in found]:
            raise OtherTable(
                f"{where}: no column {' or '.join(map(repr, missing))} among "
                f"{', '.join(repr(cell[:40]) for cell in header[:12])}. "
                f"A table of {self.kind} needs a header with {', '.join(self.required)}; "
                f"name another with --column {missing[0]}=NAME."
            )
        for name, hits in found.items():
            if len(hits) > 1:
                both = " and ".join(repr(header[hit.position]) for hit in hits)
                raise InputError(
                    f"{where}: {both} could each be {name!r}. Choose with --column {name}=NAME."
                )
        return {name: hits[0] for name, hits in found.items()}


def plain_name(cell: str) -> str:
    return _split_unit(cell)[0]


def _split_unit(cell: str) -> tuple[str, str | None]:
    name, unit = cell.strip().casefold(), None
    if suffix := _UNIT.search(name):
        name, unit = name[: suffix.start()], suffix[1] or suffix[2]
    return re.sub(r"[\W_]", "", name), unit
