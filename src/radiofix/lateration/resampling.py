"""New co-occurrences at any time, drawn from each link's Gaussian process."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.batch.shards import Stays
from radiofix.data.fixes import Moments
from radiofix.data.packets import Packets
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Codes, Floats, Ints, group_by, owners_of, starts_of
from radiofix.kernels.compiled import kernel
from radiofix.lateration.gp import ExponentialGP, posterior

_FIT_READINGS = 100_000
_FIT_READINGS_PER_STAY = 10_000


@dataclass(frozen=True, slots=True)
class Links:
    """Readings regrouped into a time series for each stay and anchor."""

    stay: Codes  # (links,)
    anchor: Codes  # (links,)
    starts: Ints  # (links + 1,)
    time: Floats
    rssi: Floats

    @classmethod
    def of(cls, readings: Readings) -> Self:
        stay = owners_of(readings.starts)
        order, _ = group_by(readings.anchor, len(readings.anchor_ids))
        order = order[group_by(stay[order], len(readings.device))[0]]
        anchor = readings.anchor[order]
        firsts = np.flatnonzero(np.diff(anchor, prepend=-1) | np.diff(stay, prepend=-1))
        starts = np.append(firsts, len(order))
        return cls(stay[firsts], anchor[firsts], starts, readings.time[order], readings.rssi[order])


@dataclass(frozen=True, slots=True)
class Samples:
    """Links' posteriors, a row for each link and moment."""

    moment: Codes
    anchor: Codes
    mean_dbm: Floats
    variance_db2: Floats

    def packets(self, moments: Moments, *, fewest: int) -> Packets:
        """Return a packet for each moment; an empty one where too few links have a sample."""
        order, starts = group_by(self.moment, len(moments.time))
        sizes = np.diff(starts)
        order = order[np.repeat(sizes >= fewest, sizes)]
        starts = starts_of(np.where(sizes >= fewest, sizes, 0))
        return Packets(moments, starts, self.anchor[order], self.mean_dbm[order])


def fit_gp(readings: Readings | Stays) -> ExponentialGP:
    """Fit one kernel to all links: alone, most have too few readings for three parameters."""
    links = Links.of(readings.sample(_FIT_READINGS, _FIT_READINGS_PER_STAY))
    return ExponentialGP.fit_links(links.starts, links.time, links.rssi)


def resample(readings: Readings, moments: Moments, gp: ExponentialGP, gate_db2: float) -> Samples:
    """Evaluate each link at its stay's moments, and keep what has a variance under the gate."""
    links = Links.of(readings)
    unexplained = 1 - gate_db2 / gp.signal_db2
    # Farther than this before or after a link, not even a perfect reading passes the gate.
    reach_s = -gp.scale_s / 2 * math.log(unexplained) if unexplained > 0 else math.inf
    spans = _spans(links.stay, links.starts, links.time, moments.starts, moments.time, reach_s)
    link, moment, mean, variance = _sample(
        links.starts, links.time, links.rssi, spans, moments.time, gp.parameters, gate_db2
    )
    return Samples(moment, links.anchor[link], mean, variance)


@kernel
def _spans(
    stay: Codes, starts: Ints, time: Floats, at_starts: Ints, at: Floats, reach_s: float
) -> Ints:
    spans = np.empty((len(stay), 2), np.int64)
    for link in range(len(stay)):
        offset = at_starts[stay[link]]
        own = at[offset : at_starts[stay[link] + 1]]
        spans[link, 0] = offset + np.searchsorted(own, time[starts[link]] - reach_s)
        spans[link, 1] = offset + np.searchsorted(own, time[starts[link + 1] - 1] + reach_s)
    return spans


@kernel
def _sample(
    starts: Ints,
    time: Floats,
    rssi: Floats,
    spans: Ints,
    at: Floats,
    parameters: tuple[float, float, float],
    gate_db2: float,
) -> tuple[Codes, Codes, Floats, Floats]:
    most = 0
    for link in range(len(spans)):
        most += spans[link, 1] - spans[link, 0]
    links, moments = np.empty(most, np.int32), np.empty(most, np.int32)
    means, variances = np.empty(most), np.empty(most)
    count = 0
    for link in range(len(spans)):
        first, end, low = starts[link], starts[link + 1], spans[link, 0]
        asked = at[low : spans[link, 1]]
        mean, variance = posterior(time[first:end], rssi[first:end], asked, parameters)
        for k in range(len(asked)):
            if variance[k] < gate_db2:
                links[count], moments[count] = link, low + k
                means[count], variances[count] = mean[k], variance[k]
                count += 1
    return links[:count], moments[:count], means[:count], variances[:count]
