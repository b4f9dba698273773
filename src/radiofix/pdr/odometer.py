"""From a phone's steps to metres on the map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.data.ids import Labels
from radiofix.data.motion import Steps
from radiofix.data.readings import Survey
from radiofix.kernels.arrays import Bools, Codes, Floats, latest_row, owners_of

_LEG_S = 10.0
_SHORTEST_LEG_M, _FEWEST_LEGS = 3.0, 5
STANDING_S = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Stride:
    scale: float = 1.0  # of a measured step's length
    north_deg: float = 0.0  # clockwise from +y

    def __post_init__(self) -> None:
        if not 0.1 <= self.scale <= 10:
            raise ValueError("the stride is out of range")

    @classmethod
    def fit(cls, steps: Steps, survey: Survey) -> Self | None:
        """Compare legs of the surveyed walks with their steps. With too few legs, return None."""
        readings = survey.readings
        stay = owners_of(readings.starts)
        leg = np.flatnonzero(
            np.diff(readings.time // _LEG_S, prepend=-1) + np.abs(np.diff(stay, prepend=-1)) * 1e9
        )
        begin, end = leg[:-1][np.diff(stay[leg]) == 0], leg[1:][np.diff(stay[leg]) == 0]
        odometer = Odometer.of(steps.paired_with(readings.device_ids), cls(), readings.device_ids)
        walked = odometer.between(
            readings.device[stay[begin]], readings.time[begin], readings.time[end]
        )
        measured, true = walked @ (1, 1j), (survey.xy[end] - survey.xy[begin]) @ (1, 1j)
        telling = (np.abs(measured) > _SHORTEST_LEG_M) & (np.abs(true) > _SHORTEST_LEG_M)
        if telling.sum() < _FEWEST_LEGS:
            return None
        ratio = true[telling] / measured[telling]
        turn = np.angle(np.sum(ratio / np.abs(ratio)))
        turn += np.median(np.angle(ratio * np.exp(-1j * turn)))
        return cls(
            scale=float(np.clip(np.median(np.abs(ratio)), 0.1, 10)), north_deg=-math.degrees(turn)
        )


@dataclass(frozen=True, slots=True)
class Odometer:
    """How far each device of some readings has walked, on the map."""

    device: Codes
    time: Floats
    total: Floats  # (steps + 1, 3): x, y, and the count of steps with no heading
    recorded: Floats  # (devices, 2)
    codes: dict[str, int]  # of the devices
    standing_s: float = math.inf  # For longer than this with no step, nothing is known.

    @classmethod
    def of(
        cls, steps: Steps, stride: Stride, device_ids: tuple[str, ...], *, live: bool = False
    ) -> Self:
        names = steps.device.names
        own = Labels.each(names).codes_in(device_ids)
        recorded = np.full((len(device_ids), 2), np.nan)
        recorded[own[own >= 0]] = steps.recorded[own >= 0]
        device = own[steps.device.codes]
        order = np.argsort(device, kind="stable")
        turn = np.exp(-1j * math.radians(stride.north_deg))
        moved = steps.east_north[order] @ (1, 1j) * stride.scale * turn
        blind = np.isnan(moved)
        moved[blind] = 0
        rows = np.column_stack((moved.real, moved.imag, blind))
        total = np.vstack((np.zeros(3), rows)).cumsum(axis=0)
        codes = {name: code for code, name in enumerate(device_ids)}
        if steps.sampled or not live:
            return cls(device[order], steps.time[order], total, recorded, codes)
        # A table's span would come from its later rows, so each step speaks for a while after it.
        recorded[:] = np.nan
        np.fmin.at(recorded[:, 0], device[device >= 0], steps.time[device >= 0])
        recorded[:, 1] = recorded[:, 0] + np.inf
        return cls(device[order], steps.time[order], total, recorded, codes, STANDING_S)

    def narrowed(self, names: Sequence[str]) -> Self:
        """Return it for a run of devices, numbered from 0. It need not know them all."""
        devices = np.array([self.codes.get(name, -1) for name in names])
        known = np.flatnonzero(devices >= 0)
        recorded = np.full((len(names), 2), np.nan)
        recorded[known] = self.recorded[devices[known]]
        span = (devices[known[0]], devices[known[-1]] + 1) if len(known) else (0, 0)
        low, high = np.searchsorted(self.device, span)
        device = known[np.searchsorted(devices[known], self.device[low:high])].astype(np.int32)
        time, total = self.time[low:high], self.total[low : high + 1]
        return replace(self, device=device, time=time, total=total, recorded=recorded, codes={})

    def between(self, device: Codes, after: Floats, until: Floats) -> Floats:
        """Return each displacement; NaN where it was not recorded, or a step had no heading."""
        begin, end = (
            latest_row(self.device, self.time, device, time) + 1 for time in (after, until)
        )
        moved = self.total[end] - self.total[begin]
        known = self.knows(device, after, until) & (moved[:, 2] == 0)
        return np.where(known[:, None], moved[:, :2].round(6), np.nan)

    def knows(self, device: Codes, after: Floats, until: Floats) -> Bools:
        """Whether each device's motion between two times was being recorded."""
        latest = np.append(self.time, -np.inf)[latest_row(self.device, self.time, device, until)]
        recorded = (until >= self.recorded[device, 0]) & (after <= self.recorded[device, 1])
        known: Bools = recorded & (until - latest <= self.standing_s)
        return known
