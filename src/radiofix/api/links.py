"""The Gaussian process behind `--method gp`, link by link."""

import math

import polars as pl

from radiofix.data.durations import Duration, seconds
from radiofix.data.ids import Labels
from radiofix.data.presence import AWAY_AFTER_S, Asked, Presence
from radiofix.io.files import Source, Sources
from radiofix.io.positions import id_column, read_times, time_column
from radiofix.io.readings import read_readings
from radiofix.io.tables.times import ReadOptions, TimeUnit
from radiofix.kernels.arrays import owners_of
from radiofix.lateration import resampling
from radiofix.lateration.gp import ExponentialGP


def resample(
    readings: Sources,
    *,
    every: Duration = 1.0,
    at: Source | None = None,
    gp: ExponentialGP | None = None,
    time_unit: TimeUnit | None = None,
) -> pl.DataFrame:
    """Return `time, device, anchor, mean, variance` (dBm, dB²) for each link of a present device.

    The times are those of `at`, or else the multiples of `every`. No gate is applied. Without
    `gp`, the kernel is fitted to the readings.
    """
    options = ReadOptions(time_unit=time_unit)
    recording = read_readings(readings, options)
    heard = recording.readings.split_at(AWAY_AFTER_S)
    presence = Presence.of(heard, AWAY_AFTER_S, (heard.time.min(), heard.time.max()), live=False)
    if at is None:
        moments = presence.every(seconds(every, "every"))
    else:
        times = read_times(at, options)
        asked = Asked(Labels(heard.device_ids, times.device_in(heard.device_ids)), times.time)
        moments, _ = asked.during(presence, heard.stay_devices)
    samples = resampling.resample(heard, moments, gp or resampling.fit_gp(heard), math.inf)
    device = heard.device[owners_of(moments.starts)[samples.moment]]
    return pl.DataFrame(
        [
            time_column(moments.time[samples.moment], dated=recording.dated),
            id_column("device", Labels(heard.device_ids, device)),
            id_column("anchor", Labels(heard.anchor_ids, samples.anchor)),
            pl.Series("mean", samples.mean_dbm),
            pl.Series("variance", samples.variance_db2),
        ]
    )
