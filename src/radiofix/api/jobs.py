"""One run of a method, from readings to the track's table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from radiofix.batch.parallel import Spread, in_parallel
from radiofix.batch.recording import Recording
from radiofix.batch.shards import Stays
from radiofix.data.fixes import Fixes, Moments
from radiofix.data.ids import Labels
from radiofix.data.motion import Steps
from radiofix.data.positions import Times
from radiofix.data.presence import Asked
from radiofix.errors import InputError, counted, log
from radiofix.io.positions import id_column, present_rows, track_table
from radiofix.io.readings import scan_names
from radiofix.kernels.arrays import Floats
from radiofix.lateration.post_filters import Smoother
from radiofix.methods.choice import Settings, prepare
from radiofix.methods.model import Model
from radiofix.methods.running import DEFAULT_INTERVAL_S, Answer, Locator, Run
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout
from radiofix.site.zones import zone_map


@dataclass(frozen=True, slots=True)
class Job:
    settings: Settings
    model: Model
    layout: Layout
    smoother: Smoother | None = None
    interval_s: float | None = None
    spread: Spread = in_parallel

    def tables(
        self, recording: Recording, steps: Steps | None, times: Times | None
    ) -> Iterator[pl.DataFrame]:
        """Yield the track in parts."""
        layout = self.layout
        if lone := recording.untimed_scans:
            scans = Labels.each(scan_names(0, len(lone.codes)))
            fixes, _ = self.at(recording, None, scans, np.zeros(len(lone.codes)))
            fixes.moments.time[:] = np.nan
            yield track_table(fixes, id_column("device", lone), layout, dated=False)
        elif times:
            known = recording.device_ids(like=times.device.names if times.device else None)
            device = Labels(known, times.device_in(known))
            fixes, absent = self.at(recording, steps, device, times.time)
            if absent:
                log.warning(
                    f"{times.source}: {counted(absent, 'row')} of {len(times.time):,} ask for a "
                    "device that was not heard around that time, and get no position."
                )
            shown = id_column("device", times.device or device)
            yield track_table(fixes, shown, layout, dated=times.dated)
        else:
            for devices, _, fixes in self._answers(recording, steps, None):
                yield present_rows(fixes, devices, layout, dated=recording.dated)

    def at(
        self, recording: Recording, steps: Steps | None, device: Labels, time: Floats
    ) -> tuple[Fixes, int]:
        """Return a fix for each asked device and time, and how many of them were not present."""
        place, found, rows = np.full(len(time), -1), Fixes.none(), np.empty(0, np.int64)
        if recording.count:
            answers = list(self._answers(recording, steps, Asked(device, time)))
            found = Fixes.joined([answer.fixes for answer in answers])
            rows = np.concatenate([answer.rows for answer in answers if answer.rows is not None])
        place[rows] = np.arange(len(rows))
        return found.taken(place, Moments(time, np.array([0, len(time)]))), len(time) - len(rows)

    def _answers(
        self, recording: Recording, steps: Steps | None, asked: Asked | None
    ) -> Iterator[Answer]:
        stays = Stays(
            recording=recording,
            away_after_s=self.settings.away_after_s,
            live=self.settings.live,
            interval_s=self.interval_s or DEFAULT_INTERVAL_S,
            reach_s=self.smoother.reach_s if self.smoother else 0.0,
        )
        odometer = self._odometer(recording, steps) if steps else None
        method = prepare(self.settings, self.model, self.layout, stays, self.spread)
        locator = Locator(self.smoother, self.interval_s, method.has_own_times)
        zones = zone_map(self.layout.site, self.layout.floor_ids)
        return Run(method, locator, zones, stays, asked, odometer, self.spread).answers()

    def _odometer(self, recording: Recording, steps: Steps) -> Odometer:
        devices = recording.device_ids(like=steps.device.names)
        odometer = Odometer.of(
            steps.paired_with(devices),
            self.model.stride_or_default,
            devices,
            live=self.settings.live,
        )
        if np.isnan(odometer.recorded).all():
            raise InputError(
                "None of the devices in the readings is in the motion. Check their ids."
            )
        return odometer
