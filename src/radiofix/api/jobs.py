"""One run of a method, from readings to the track's table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from radiofix.core.arrays import Codes, Floats
from radiofix.core.errors import counted, log
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.ids import Labels
from radiofix.core.layout import Layout
from radiofix.core.positions import Times
from radiofix.core.presence import Presence
from radiofix.core.readings import Readings
from radiofix.core.rows import Recording
from radiofix.core.steps import Steps
from radiofix.core.zones import zone_map
from radiofix.formats.positions import id_column
from radiofix.formats.tracks import present_rows, track_table
from radiofix.methods.choice import Settings, prepare
from radiofix.methods.model import Model
from radiofix.methods.running import Run
from radiofix.methods.smoothers import Smoother


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    settings: Settings
    model: Model
    layout: Layout
    smoother: Smoother | None = None
    interval_s: float | None = None

    def tables(
        self, recording: Recording, steps: Steps | None, times: Times | None
    ) -> Iterator[pl.DataFrame]:
        """Yield the track in parts."""
        readings, site = recording.readings, self.layout.site
        if lone := recording.lone:
            codes = np.full(len(lone.codes), -1, np.int32)
            codes[recording.scan_rows] = readings.device
            fixes, _ = self.at(readings, None, codes, np.zeros(len(codes)))
            fixes.moments.time[:] = np.nan
            yield track_table(fixes, id_column("device", lone), site, dated=False)
        elif times:
            codes = times.device_in(readings.device_ids)
            fixes, absent = self.at(readings, steps, codes, times.time)
            if absent:
                log.warning(
                    f"{times.source}: {counted(absent, 'row')} of {len(codes):,} ask for a device "
                    "that was not heard around that time, and get no position."
                )
            device = id_column("device", times.device or Labels(readings.device_ids, codes))
            yield track_table(fixes, device, site, dated=times.dated)
        else:
            run, stays, presence = self._prepared(readings, steps)
            devices = stays.stay_devices
            for span, fixes in run.over(stays, presence):
                yield present_rows(fixes, devices[span], site, dated=recording.dated)

    def at(
        self, readings: Readings, steps: Steps | None, device: Codes, time: Floats
    ) -> tuple[Fixes, int]:
        """Return a fix for each asked device and time, and how many of them were not present."""
        answer, found = np.full(len(time), -1), Fixes.none()
        if len(readings.time):
            run, stays, presence = self._prepared(readings, steps)
            asked, rows = presence.at(device, time)
            answer[rows] = np.arange(len(rows))
            found = Fixes.joined([part for _, part in run.over(stays, presence, asked)])
        return found.taken(answer, Moments(time, np.array([0, len(time)]))), int((answer < 0).sum())

    def _prepared(self, readings: Readings, steps: Steps | None) -> tuple[Run, Readings, Presence]:
        stays = readings.split_at(self.settings.away_after_s)
        run = Run(
            method=prepare(self.settings, self.model, self.layout, stays, steps),
            smoother=self.smoother,
            zones=zone_map(self.layout.site),
            interval_s=self.interval_s,
        )
        return (
            run,
            stays,
            Presence.of(stays, away_after_s=self.settings.away_after_s, live=self.settings.live),
        )
