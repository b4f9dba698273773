"""The regression of the log-distance law (section 4.2 of the lateration paper)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.errors import InputError
from radiofix.kernels.arrays import Codes, Floats
from radiofix.path_loss import loss_db, slope_of
from radiofix.terminal import text_table

NEAREST_M = 0.25  # The law has a pole at zero distance.
PLAUSIBLE_EXPONENTS = (0.5, 8.0)
# One distance at least 1.5 times another; with less, shadowing decides the slope.
_LEAST_SPREAD_DB = 5 * np.log10(1.5)


@dataclass(frozen=True, slots=True, kw_only=True)
class Regression:
    """rssi = power_dbm - exponent * 10 log10(distance), fitted to some readings."""

    power_dbm: float
    exponent: float
    r_squared: float
    readings: int


@dataclass(frozen=True, slots=True, kw_only=True)
class PathLoss:
    """The regression over a whole site, and that of each anchor whose readings allow one."""

    site: Regression
    anchors: dict[str, Regression]

    @classmethod
    def fit(
        cls, distance_m: Floats, rssi: Floats, anchor: Codes, anchor_ids: tuple[str, ...]
    ) -> Self:
        loss = loss_db(slope_of(1), np.maximum(distance_m, NEAREST_M) ** 2)
        (site,) = _regress(loss, rssi, np.zeros_like(anchor), 1)
        if site is None:
            raise InputError(
                "The path loss cannot be learned from this survey: its signals do not fall over "
                f"its distances from the anchors ({distance_m.min():.1f} to "
                f"{distance_m.max():.1f} m). Survey more places, both near anchors and far away."
            )
        each = _regress(loss, rssi, anchor, len(anchor_ids))
        return cls(site=site, anchors={a: r for a, r in zip(anchor_ids, each, strict=True) if r})

    def keeping(self, new_ids: dict[str, str]) -> Self:
        """Return the regressions of some anchors, under their ids in another site file."""
        kept = {new_ids[anchor]: own for anchor, own in self.anchors.items() if anchor in new_ids}
        return replace(self, anchors=kept)

    def __str__(self) -> str:
        rows = [("whole site", self.site), *self.anchors.items()]
        return text_table(
            ["path loss", "exponent", "dBm at 1 m", "R²", "readings"],
            [
                [
                    name,
                    f"{r.exponent:.2f}",
                    f"{r.power_dbm:.1f}",
                    f"{r.r_squared:.2f}",
                    f"{r.readings:,}",
                ]
                for name, r in rows
            ],
        )


def _regress(x: Floats, y: Floats, group: Codes, groups: int) -> list[Regression | None]:
    count = np.bincount(group, minlength=groups)

    def mean(values: Floats) -> Floats:
        return np.bincount(group, values, groups) / np.maximum(count, 1)

    x_mean, y_mean = mean(x), mean(y)
    x, y = x - x_mean[group], y - y_mean[group]
    xx, xy, yy = mean(x * x), mean(x * y), mean(y * y)
    low, high = PLAUSIBLE_EXPONENTS
    return [
        Regression(
            power_dbm=float(y_mean[g] - xy[g] / xx[g] * x_mean[g]),
            exponent=float(-xy[g] / xx[g]),
            r_squared=float(xy[g] ** 2 / (xx[g] * yy[g])),
            readings=int(count[g]),
        )
        if xx[g] >= _LEAST_SPREAD_DB**2 and low <= -xy[g] / xx[g] <= high
        else None
        for g in range(groups)
    ]
