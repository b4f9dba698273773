"""Lateration on co-occurrences that are resampled from each link's Gaussian process."""

from dataclasses import dataclass

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.readings import Readings
from radiofix.lateration.gp import ExponentialGP
from radiofix.lateration.resampling import resample
from radiofix.methods.per_packet import Solver
from radiofix.methods.protocol import Manner
from radiofix.pdr.odometer import Odometer

_UNKNOWNS = 3  # x, y and the transmit power
_JUST_UNDER = 0.99


@dataclass(frozen=True, slots=True, kw_only=True)
class Resampled:
    gp: ExponentialGP
    solve: Solver
    gate_db2: float | None
    manner: Manner = Manner.CONTINUOUS

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        assert moments is not None
        # The paper gates at the noise variance. Where the signal varies less than that, such a
        # gate passes every instant of any silence; this one never passes a lone reading.
        gate_db2 = self.gate_db2 or _JUST_UNDER * self.gp.lone_variance_db2
        samples = resample(readings, moments, self.gp, gate_db2)
        packets = samples.packets(moments, fewest=min(_UNKNOWNS, len(readings.anchor_ids)))
        return Fixes.of(moments, *self.solve(packets))
