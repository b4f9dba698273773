"""What each anchor should hear from each place, and how sure that is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, require_array
from radiofix.kernels.compiled import inner_kernel
from radiofix.kernels.vector_math import f32
from radiofix.path_loss import FREE_SPACE_EXPONENT, loss_db, slope_of
from radiofix.site.layout import Layout
from radiofix.tracker.parameters import DEFAULTS, Parameters

_ANCHOR_FIELDS = ("level_dbm", "exponent", "threshold_dbm", "level_db2", "exponent_variance")


@dataclass(frozen=True, slots=True, kw_only=True)
class SignalModel:
    """rssi = power + level - exponent 10 log10(distance / pivot) - slab floors + shadow + fade

    The power is the device's own. Arrays have a value for each anchor.
    """

    pivot_m: float  # a usual distance, at which an anchor's level and exponent are independent
    level_dbm: Floats
    exponent: Floats
    threshold_dbm: Floats  # Half of the signals at this level are too weak to be heard.
    level_db2: Floats  # how unsure each anchor's own level is
    exponent_variance: Floats
    site_exponent_variance: float  # how unsure their common part is
    slab_db: float
    slab_db2: float
    shadow_db2: float  # belongs to the place
    fading_db2: float  # is new with each reading
    power_db: float  # of the usual device
    power_db2: float
    hear_rate: float  # the share of a device's ticks in which a strong signal is reported

    def __post_init__(self) -> None:
        shape = (self.level_dbm.size,)
        require_array(self.level_dbm, shape, np.float64, -300, 100)
        require_array(self.threshold_dbm, shape, np.float64, -300, 100)
        require_array(self.exponent, shape, np.float64, 0, 10)
        require_array(self.level_db2, shape, np.float64, 1e-9, 1e6)
        require_array(self.exponent_variance, shape, np.float64, 1e-9, 1e6)
        sizes = [self.pivot_m, self.site_exponent_variance, self.slab_db, self.slab_db2]
        sizes += [self.shadow_db2, self.fading_db2, self.power_db2, 300 - abs(self.power_db)]
        if not (all(1e-9 <= size <= 1e6 for size in sizes) and 1e-3 <= self.hear_rate < 1):
            raise ValueError("a variance or a rate is out of range")

    @classmethod
    def assumed(cls, layout: Layout, p: Parameters = DEFAULTS) -> Self:
        """Return what is known before any reading."""
        anchors, pivot_m = len(layout.anchor_ids), p.pivot_spacings * max(layout.spacing_m, 2.0)
        return cls(
            pivot_m=pivot_m,
            level_dbm=np.full(anchors, p.level_dbm, float),
            exponent=np.full(anchors, FREE_SPACE_EXPONENT),
            threshold_dbm=np.zeros(anchors),  # Silence says nothing yet.
            level_db2=np.full(anchors, p.gain_db2, float),
            exponent_variance=np.full(anchors, p.exponent_variance, float),
            site_exponent_variance=p.site_exponent_variance,
            slab_db=p.slab_db,
            slab_db2=p.slab_db2,
            shadow_db2=p.shadow_db2,
            fading_db2=p.fading_db2,
            power_db=0.0,
            power_db2=p.unknown_power_db2,
            hear_rate=p.hear_rate,
        )

    def aged(self, p: Parameters) -> Self:
        """Return the model as a prior for another day, by when gains will have drifted."""
        return replace(self, level_db2=self.level_db2 + p.ageing_db2)

    def for_anchors(self, old: Codes) -> Self:
        """Return the model for other anchors: each an old one's index, or -1 for a usual one."""
        usual = {name: np.median(getattr(self, name)) for name in _ANCHOR_FIELDS}
        usual["level_db2"] = max(DEFAULTS.gain_db2, float(self.level_dbm.var()))
        usual["exponent_variance"] = DEFAULTS.exponent_variance
        changes = {name: np.append(getattr(self, name), usual[name])[old] for name in usual}
        return replace(self, **changes)  # type: ignore[arg-type]

    def terms(
        self, layout: Layout, xy: Floats, floor: Codes, p: Parameters = DEFAULTS
    ) -> tuple[Floats, Floats]:
        """Return what the exponent and the slab multiply, for each point and anchor."""
        anchors = np.arange(len(layout.anchor_ids), dtype=np.int32)
        distance2 = layout.distance_m(xy[:, None], floor[:, None], anchors) ** 2 + p.near_field_m2
        storeys = np.abs(layout.storey[floor][:, None] - layout.storey[layout.anchor_floor])
        return loss_db(slope_of(1), distance2 / self.pivot_m**2), storeys.astype(np.float64)

    def expected_dbm(self, loss: Floats, slabs: Floats) -> Floats:
        return self.level_dbm - self.exponent * loss - self.slab_db * slabs


@inner_kernel
def hearing(margin: Any) -> tuple[Any, Any]:
    """Return the chance to be heard, and its slope, at a margin above the threshold.

    The margin is in hearing widths, from -1/2 to 1/2. The curve is a cubic that stands in
    for the normal distribution's.
    """
    u = margin + f32(0.5)
    return u * u * (f32(3) - f32(2) * u), f32(6) * u * (f32(1) - u)
