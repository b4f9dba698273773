"""A track as time spent: each row with its zone and the seconds that it stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from radiofix.batch.parallel import in_parallel
from radiofix.batch.tracks import Tracks
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.ids import Labels
from radiofix.data.positions import Positions
from radiofix.data.presence import AWAY_AFTER_S, LEAD_S
from radiofix.errors import InputError, suggestion
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, group_by, owners_of, starts_of
from radiofix.site.schema import Site
from radiofix.site.zones import no_history, with_zones, zone_map

_CLEARLY = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    """Placed rows, by device and time. A stay runs from a first reading to a long silence."""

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
        device, time, xy = devices.codes[rows], track.time[rows], track.xy[rows]
        radius, heard = (
            np.full(len(rows), np.nan) if column is None else column[rows]
            for column in (track.radius, track.last_heard)
        )
        heard = _completed(heard, device, time, xy, radius)
        opens = (np.diff(device, prepend=-1) != 0) | (np.diff(heard, prepend=np.nan) > away_after_s)
        starts = np.append(np.flatnonzero(opens), len(rows))
        fixes = Fixes.of(Moments(time, starts), xy, _floors(track, site, rows), radius)
        fixes = with_zones(fixes, zone_map(site, site.floor_ids), no_history(len(starts) - 1))
        fixes = _while_heard(fixes, heard)
        time, starts = fixes.moments.time, fixes.moments.starts
        seconds = np.diff(time, append=time[-1:])
        seconds[starts[1:] - 1] = 0
        return cls(
            site=site,
            dated=track.dated,
            device_ids=devices.names,
            device=device[opens],
            starts=starts,
            time=time,
            seconds=seconds,
            xy=fixes.xy,
            floor=fixes.floor,
            radius=fixes.radius,
            zone=fixes.zone,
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


def _while_heard(fixes: Fixes, heard: Floats) -> Fixes:
    """Cut each stay to the span of its readings, within which it keeps at least one row."""
    time, starts = fixes.moments.time, fixes.moments.starts
    stay, firsts, lasts = owners_of(starts), starts[:-1], starts[1:] - 1
    begin, end = heard[firsts][stay], heard[lasts][stay]
    # The first row after the end stands for the end itself, and likewise before the beginning.
    before, after = np.append(np.nan, time[:-1]), np.append(time[1:], np.nan)
    before[firsts] = after[lasts] = np.nan
    kept = np.flatnonzero(~(before >= end) & ~(after <= begin))
    starts = starts_of(np.bincount(stay[kept], minlength=len(firsts)))
    time = np.clip(time, begin, end)[kept]
    time[starts[:-1]] = heard[firsts]
    return fixes.taken(kept, Moments(time, starts))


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


def _completed(heard: Floats, device: Codes, time: Floats, xy: Floats, radius: Floats) -> Floats:
    """Fill the gaps in `heard`, for rows in order of device and time.

    A row that leads up to a first reading gets that reading's time.
    """
    unknown, follows = np.isnan(heard), np.diff(device, prepend=-1) == 0
    if not unknown.any():
        return heard
    firsts, lasts, run = _runs(unknown & np.append(False, unknown[:-1]) & follows)
    following = np.append(np.where(follows, heard, np.nan), np.nan)[lasts + 1]
    is_lead = ~np.isnan(following) & (time[lasts] - time[firsts] <= LEAD_S)
    heard = np.where(unknown & is_lead[run], following[run], heard)
    if np.isnan(heard).any():
        heard = np.where(np.isnan(heard), _in_version_0_1(follows, time, xy, radius), heard)
    return heard


def _in_version_0_1(follows: Bools, time: Floats, xy: Floats, radius: Floats) -> Floats:
    """Return each row's own time or, where the row only waits for its device, the wait's start.

    The default tracker of that version left one mark of a silence: a position that comes to rest
    under a radius that grows, as far as the site's size.
    """
    growth = np.where(follows, np.diff(radius, prepend=np.nan), np.nan)
    at_most = (growth == 0) & (radius == np.fmax.reduce(radius))
    firsts, lasts, run = _runs((growth > 0) | at_most)
    resting = follows & ~np.diff(xy, axis=0, prepend=xy[:1]).any(axis=1)
    rest_s = np.bincount(run, resting * np.diff(time, prepend=time[:1]))
    grown = radius[lasts] / np.maximum(radius[firsts], 1e-3)
    # A radius that was near its most anyway shows no more than the usual wait.
    since = np.maximum(
        time[firsts], np.where(grown > _CLEARLY, -np.inf, time[lasts] - AWAY_AFTER_S)
    )
    return np.where(((grown > 1) & (rest_s >= LEAD_S))[run], np.minimum(since[run], time), time)


def _runs(continues: Bools) -> tuple[Ints, Ints, Codes]:
    """Return each run's first and last row, and each row's run."""
    starts = np.append(np.flatnonzero(~continues), len(continues))
    return starts[:-1], starts[1:] - 1, owners_of(starts)
