"""What a device is called on disk and on screen. Only the site's own keep their ids."""

import hashlib
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl

from radiofix.core.ids import id_key
from radiofix.core.pseudonyms import pseudonym
from radiofix.core.site import Site

NODE = "node:"  # An anchor's own beacon, as another anchor hears it.
QUIET_HOUR = 4
_SECRET = "irk:"


class Names:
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
        self._public = lru_cache(100_000)(self._name_on)

    def public(self, devices: pl.Series, now: float) -> pl.Series:
        """Return the ids to store. A stranger's changes each day, at a quiet hour of the site's."""
        day = (datetime.fromtimestamp(now, self._zone) - timedelta(hours=QUIET_HOUR)).toordinal()
        distinct = devices.unique().to_list()
        names = [self._public(device, day) for device in distinct]
        return devices.replace_strict(distinct, names, return_dtype=pl.String)

    def _name_on(self, device: str, day: int) -> str:
        if own := self._own.get(_key(device)):
            return own
        return pseudonym(device, hashlib.blake2b(str(day).encode(), key=self._key).digest())


def _key(device: str) -> str:
    """Beacons' UUIDs are typed in either case."""
    return id_key(device).casefold()
