"""What a device is called on disk and on screen. Only the site's own keep their ids."""

import hashlib
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from radiofix.data.ids import id_key
from radiofix.data.pseudonyms import pseudonym
from radiofix.site.schema import Site

NODE = "node:"  # An anchor's own beacon, as another anchor hears it.
QUIET_HOUR = 4
_SECRET = "irk:"
_MOST_REMEMBERED = 100_000


class DeviceNames:
    def __init__(self, site: Site, key: bytes) -> None:
        self._key, self._zone = key, ZoneInfo(site.timezone)
        self._own = {_key(NODE + anchor.id): NODE + anchor.id for anchor in site.anchors}
        self.shown: dict[str, str] = {}  # by public id
        for device in site.devices:
            # An identity resolving key unmasks a phone for good, so it is hashed even when named.
            secret = device.id.lower().startswith(_SECRET)
            public = pseudonym(device.id, key) if secret else device.id
            self._own[_key(device.id)] = public
            self.shown[public] = device.name or public
        self.ended = frozenset[str]()  # the day before's ids, whose devices go on under new ones
        self._day, self._today = 0, dict[str, str]()

    def public(self, devices: pl.Series, now: float) -> pl.Series:
        """Return the ids to store. A stranger's changes each day, at a quiet hour of the site's."""
        day = (datetime.fromtimestamp(now, self._zone) - timedelta(hours=QUIET_HOUR)).toordinal()
        if day != self._day:
            self.ended = frozenset(self._today.values()) - set(self._own.values())
        if day != self._day or len(self._today) > _MOST_REMEMBERED:
            self._day, self._today = day, {}
        distinct = devices.unique().to_list()
        self._today |= {d: self._name_on(d, day) for d in distinct if d not in self._today}
        names = [self._today[device] for device in distinct]
        return devices.replace_strict(distinct, names, return_dtype=pl.String)

    def _name_on(self, device: str, day: int) -> str:
        if own := self._own.get(_key(device)):
            return own
        return pseudonym(device, hashlib.blake2b(str(day).encode(), key=self._key).digest())


def _key(device: str) -> str:
    """Beacons' UUIDs are typed in either case."""
    return id_key(device).casefold()
