"""A track as time spent: each row with its zone and the seconds that it stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from radiofix.core.arrays import Bools, Codes, Floats, Ints, group_by, owners_of
from radiofix.core.errors import InputError, suggestion
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.ids import Labels
from radiofix.core.parallel import in_parallel
from radiofix.core.positions import Positions
from radiofix.core.presence import AWAY_AFTER_S
from radiofix.core.site import Site
from radiofix.core.tracks import Tracks
from radiofix.core.zones import no_history, with_zones, zone_map

_STRAYED_M2 = 25.0  # The squared radius grows by this much within about ten silent seconds.
_GONE_S = 100.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    """Rows with a position, in order of device and time. A stay is a run with no long silence."""

    site: Site
    dated: bool
    device_ids: tuple[str, ...]
    device: Codes  # (stays,)
    starts: Ints  # (stays + 1,)
    time: Floats
    seconds: Floats  # until the stay's next row
    xy: Floats
    floor: Codes
    radius: Floats
    zone: Codes  # the innermost, or -1

    @classmethod
    def of(cls, track: Positions, site: Site, *, away_after_s: float = AWAY_AFTER_S) -> Self:
        if track.timeless:
            raise InputError(f"{track.source} has no times, so it says nothing of visits.")
        devices = track.device or Labels.same("device", len(track.time))
        rows = _placed_in_order(track, devices)
        radius = np.full(len(track.time), np.nan) if track.radius is None else track.radius
        opens = _opens(devices.codes[rows], track.time[rows], away_after_s)
        gone = _after_leaving(opens, track.time[rows], radius[rows])
        opens = (opens | np.roll(gone, 1))[~gone]
        rows = rows[~gone]
        time, starts = track.time[rows], np.append(np.flatnonzero(opens), len(rows))
        fixes = Fixes.of(
            Moments(time, starts), track.xy[rows], _floors(track, site, rows), radius[rows]
        )
        seconds = np.diff(time, append=time[-1:])
        seconds[starts[1:] - 1] = 0
        return cls(
            site=site,
            dated=track.dated,
            device_ids=devices.names,
            device=devices.codes[rows[starts[:-1]]],
            starts=starts,
            time=time,
            seconds=seconds,
            xy=fixes.xy,
            floor=fixes.floor,
            radius=fixes.radius,
            zone=with_zones(fixes, zone_map(site), no_history(len(starts) - 1)).zone,
        )

    @property
    def row_device(self) -> Codes:
        return self.device[owners_of(self.starts)]


def timelines(tracks: Tracks, site: Site, away_after_s: float = AWAY_AFTER_S) -> Iterator[Timeline]:
    return in_parallel(partial(Timeline.of, site=site, away_after_s=away_after_s), tracks, ahead=2)


def _placed_in_order(track: Positions, devices: Labels) -> Ints:
    grouped, _ = group_by(devices.codes, len(devices.names))
    rows: Ints = grouped[~np.isnan(track.xy[grouped, 0])]
    if ((np.diff(track.time[rows]) < 0) & (np.diff(devices.codes[rows]) == 0)).any():
        rows[:] = rows[np.lexsort((track.time[rows], devices.codes[rows]))]
    return rows


def _opens(device: Codes, time: Floats, away_after_s: float) -> Bools:
    opens: Bools = (np.diff(device, prepend=-1) != 0) | (
        np.diff(time, prepend=-np.inf) > away_after_s
    )
    return opens


def _after_leaving(opens: Bools, time: Floats, radius: Floats) -> Bools:
    """Find the rows that only wait for a device that has gone.

    The default tracker goes on answering through a silence, with a radius that grows. Growth that
    ends the stay, or that lasts nearly until the device counts as away, was no dwell.
    """
    turns = opens | ~(np.diff(radius, prepend=np.inf) >= 0)
    firsts, run = np.flatnonzero(turns), np.cumsum(turns, dtype=np.int32) - 1
    strayed = radius**2 - radius[firsts][run] ** 2 > _STRAYED_M2
    lasts = np.append(firsts[1:], len(time))[: len(firsts)] - 1
    since = np.minimum.reduceat(np.where(strayed, time, np.inf), firsts) if len(time) else time
    left = np.append(opens, True)[lasts + 1] | (time[lasts] - since >= _GONE_S)
    gone: Bools = strayed & left[run]
    return gone


def _floors(track: Positions, site: Site, rows: Ints) -> Codes:
    known = site.floor_ids
    if len(known) == 1 and (not track.floor or len(track.floor.names) == 1):
        return np.zeros(len(rows), np.int32)
    if not track.floor or (track.floor.codes[rows] < 0).any():
        raise InputError(f"{track.source} needs a floor in every row, since the site has several.")
    floor = track.floor.taken(rows).codes_in(known)
    if (floor < 0).any():
        name = track.floor.names[track.floor.codes[rows[floor.argmin()]]]
        raise InputError(
            f"{track.source} has floor {name!r}, which the site lacks.{suggestion(name, known)}"
        )
    return floor
