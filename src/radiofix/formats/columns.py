"""Column names as people write them: `RSSI (dBm)` is `rssi`, in dBm."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from radiofix.core.errors import InputError

_ANCHOR = "anchor anchorid sensor sensorid sensormac sniffer node nodeid receiver gateway bssid ap"
_OTHER_NAMES = {
    "time": "timestamp datetime ts t epoch unixtime",
    "device": "deviceid devicemac mac macaddress address client clientmac tag tagid",
    "anchor": _ANCHOR,
    "id": f"{_ANCHOR} name mac",
    "rssi": "rss signal signalstrength dbm rssidbm",
    "packet": "packetid seq seqno sequence sequencenumber",
    "x": "posx xpos positionx",
    "y": "posy ypos positiony",
    "z": "posz zpos positionz height",
    "floor": "floorid storey",
}
_UNIT = re.compile(r"\s*[(\[]\s*(.*?)\s*[)\]]$|[ _](m|cm|mm|ft|s|ms|us|ns|dbm|utc)$")


class Column(NamedTuple):
    position: int
    unit: str | None


@dataclass(frozen=True, slots=True)
class Schema:
    """The columns of one kind of table."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    def candidates(self, header: Sequence[str]) -> dict[str, list[Column]]:
        """Return the cells that could name each column. Its own name wins over other names."""
        cells = [_split_unit(cell) for cell in header]
        found = {}
        for name in self.required + self.optional:
            for spellings in ([name], _OTHER_NAMES.get(name, "").split()):
                hits = [Column(i, unit) for i, (key, unit) in enumerate(cells) if key in spellings]
                if hits:
                    found[name] = hits
                    break
        return found

    def match(self, header: Sequence[str], where: str) -> dict[str, Column]:
        found = self.candidates(header)
        if missing := [name for name in self.required if name not in found]:
            raise InputError(
                f"{where}: no column {' or '.join(map(repr, missing))} among "
                f"{', '.join(repr(cell[:40]) for cell in header[:12])}. "
                f"A table of {self.kind} needs a header with {', '.join(self.required)}."
            )
        for name, hits in found.items():
            if len(hits) > 1:
                both = " and ".join(repr(header[hit.position]) for hit in hits)
                raise InputError(f"{where}: {both} could each be {name!r}. Rename or remove one.")
        return {name: hits[0] for name, hits in found.items()}


def _split_unit(cell: str) -> tuple[str, str | None]:
    name, unit = cell.strip().casefold(), None
    if suffix := _UNIT.search(name):
        name, unit = name[: suffix.start()], suffix[1] or suffix[2]
    return re.sub(r"[\W_]", "", name), unit
