"""What each anchor should hear from each place, and how sure that is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, require_array
from radiofix.kernels.compiled import inlined
from radiofix.kernels.vector_math import f32
from radiofix.lateration.path_loss import FREE_SPACE_EXPONENT
from radiofix.site.layout import Layout

NEAR_FIELD_M2 = 0.5  # Added to each squared distance: the law has a pole at zero.
HEARING_WIDTH = 4.4  # From never to always heard, in standard deviations of the level.
GAIN_DB2, EXPONENT_VARIANCE = 2.5**2, 0.35**2  # between anchors, before anything is known
_AGEING_DB2 = 0.5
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
    site_exponent_variance: float = 0.45**2  # how unsure their common part is
    slab_db: float = 12.0
    slab_db2: float = 4.0**2
    shadow_db2: float = 16.0  # belongs to the place
    fading_db2: float = 16.0  # is new with each reading
    power_db: float = 0.0  # of the usual device
    power_db2: float = 30.0**2
    hear_rate: float = 0.5  # the share of a device's ticks in which a strong signal is reported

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
    def assumed(cls, layout: Layout) -> Self:
        """Return what is known before any reading."""
        anchors, pivot_m = len(layout.anchor_ids), 1.5 * max(layout.spacing_m, 2.0)
        return cls(
            pivot_m=pivot_m,
            level_dbm=np.full(anchors, -70.0),
            exponent=np.full(anchors, FREE_SPACE_EXPONENT),
            threshold_dbm=np.zeros(anchors),  # Silence says nothing yet.
            level_db2=np.full(anchors, GAIN_DB2),
            exponent_variance=np.full(anchors, EXPONENT_VARIANCE),
        )

    def aged(self) -> Self:
        """Return the model as a prior for another day, by when gains will have drifted."""
        return replace(self, level_db2=self.level_db2 + _AGEING_DB2)

    def for_anchors(self, old: Codes) -> Self:
        """Return the model for other anchors: each an old one's index, or -1 for a usual one."""
        usual = {name: np.median(getattr(self, name)) for name in _ANCHOR_FIELDS}
        usual["level_db2"] = max(GAIN_DB2, float(self.level_dbm.var()))
        usual["exponent_variance"] = EXPONENT_VARIANCE
        changes = {name: np.append(getattr(self, name), usual[name])[old] for name in usual}
        return replace(self, **changes)  # type: ignore[arg-type]

    def terms(self, layout: Layout, xy: Floats, floor: Codes) -> tuple[Floats, Floats]:
        """Return what the exponent and the slab multiply, for each point and anchor."""
        anchors = np.arange(len(layout.anchor_ids), dtype=np.int32)
        distance2 = layout.distance_m(xy[:, None], floor[:, None], anchors) ** 2 + NEAR_FIELD_M2
        storeys = np.abs(layout.storey[floor][:, None] - layout.storey[layout.anchor_floor])
        return 5 * np.log10(distance2 / self.pivot_m**2), storeys.astype(np.float64)

    def expected_dbm(self, loss: Floats, slabs: Floats) -> Floats:
        return self.level_dbm - self.exponent * loss - self.slab_db * slabs


@inlined
def hearing(margin: np.float32) -> tuple[np.float32, np.float32]:
    """Return the chance to be heard, and its slope, at a margin above the threshold.

    The margin is in units of HEARING_WIDTH, from -1/2 to 1/2. The curve is a cubic that stands in
    for the normal distribution's. `hearing.py_func` does the same for arrays.
    """
    u = margin + f32(0.5)
    return u * u * (f32(3) - f32(2) * u), f32(6) * u * (f32(1) - u)
