"""Methods that need only the anchors' positions: the centroid, lateration and its GP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.data.packets import Packets
from radiofix.data.readings import Readings
from radiofix.errors import InputError
from radiofix.kernels.arrays import Codes, Floats
from radiofix.lateration.gp import ExponentialGP
from radiofix.lateration.post_filters import nearest_fix
from radiofix.lateration.regression import PLAUSIBLE_EXPONENTS, PathLoss
from radiofix.lateration.resampling import resample
from radiofix.lateration.solver import laterate
from radiofix.path_loss import FREE_SPACE_EXPONENT
from radiofix.pdr.odometer import Odometer
from radiofix.site.layout import Layout

_UNKNOWNS = 3  # x, y and the transmit power
_JUST_UNDER = 0.99

Solver = Callable[[Packets], tuple[Floats, Codes]]


@dataclass(frozen=True, slots=True, kw_only=True)
class PerPacket:
    solve: Solver
    window_s: float
    live: bool
    has_own_times: ClassVar[bool] = True

    def locate(
        self, readings: Readings, moments: Moments | None, odometer: Odometer | None
    ) -> Fixes:
        packets = Packets.of(readings, window_s=self.window_s, live=self.live)
        fixes = Fixes.of(packets.moments, *self.solve(packets))
        return fixes if moments is None else nearest_fix(fixes, moments, live=self.live)


def lateration_solver(
    layout: Layout, path_loss: PathLoss | None, *, exponent: float | None, per_anchor: bool
) -> Solver:
    """Use the given exponent, else the regression for each anchor or the site, else free space."""
    low, high = PLAUSIBLE_EXPONENTS
    if exponent is not None and not low <= exponent <= high:
        raise InputError(f"The exponent is {exponent:g}. Give one from {low:g} to {high:g}.")
    if exponent is None:
        exponent = path_loss.site.exponent if path_loss else FREE_SPACE_EXPONENT
    elif per_anchor:
        raise InputError("Give either one exponent or --per-anchor, not both.")
    exponents = np.full(len(layout.anchor_ids), exponent)
    gain_db = np.zeros(len(layout.anchor_ids))
    if per_anchor:
        if path_loss is None:
            raise InputError("--per-anchor needs a model that was calibrated on a survey.")
        for i, anchor in enumerate(layout.anchor_ids):
            own = path_loss.anchors.get(anchor, path_loss.site)
            exponents[i], gain_db[i] = own.exponent, own.power_dbm - path_loss.site.power_dbm
    return partial(laterate, layout=layout, exponent=exponents, gain_db=gain_db)


@dataclass(frozen=True, slots=True, kw_only=True)
class Resampled:
    """Laterates co-occurrences that are resampled from each link's Gaussian process."""

    gp: ExponentialGP
    solve: Solver
    gate_db2: float | None
    has_own_times: ClassVar[bool] = False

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
