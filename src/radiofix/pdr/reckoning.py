"""Dead reckoning: a device's steps, each with a length and a direction."""

from collections.abc import Sequence

import numpy as np

from radiofix.data.ids import Labels
from radiofix.data.motion import Imu, Steps
from radiofix.pdr.detection import find_steps
from radiofix.pdr.heading import step_directions
from radiofix.pdr.sampling import unbroken


def reckon(device: str, imu: Imu, *, dated: bool) -> Steps:
    """Return the steps of one device. None rests on a sample later than its own time."""
    samples, lengths = [], []
    for stretch in unbroken(imu.time_s):
        found = find_steps(imu.time_s[stretch], imu.acceleration_m_s2[stretch])
        samples.append(stretch.start + found.sample)
        lengths.append(found.length_m)
    sample, length_m = np.concatenate(samples), np.concatenate(lengths)
    return Steps(
        device=Labels.same(device, len(sample)),
        time=imu.time_s[sample],
        length=length_m,
        east_north=length_m[:, None] * step_directions(imu, sample),
        recorded=imu.time_s[None, [0, -1]],
        dated=dated,
        sampled=True,
    )


def joined(parts: Sequence[Steps]) -> Steps:
    """Merge steps in order of device and time. A step that is given twice counts once."""
    device = Labels.joined([Labels.empty(0), *(part.device for part in parts)])
    recorded = np.tile([np.inf, -np.inf], (len(device.names), 1))
    names = [name for part in parts for name in part.device.names]
    owner = Labels.each(names).codes_in(device.names)
    spans = np.concatenate([np.empty((0, 2)), *(part.recorded for part in parts)])
    np.minimum.at(recorded[:, 0], owner, spans[:, 0])
    np.maximum.at(recorded[:, 1], owner, spans[:, 1])
    columns = (np.column_stack([part.time, part.length, part.east_north]) for part in parts)
    rows = np.concatenate([np.empty((0, 4)), *columns])
    # Complex numbers sort by their real part first, which makes one key of two.
    _, order = np.unique(device.codes + 1j * rows[:, 0], return_index=True)
    return Steps(
        device=Labels(device.names, device.codes[order]),
        time=rows[order, 0],
        length=rows[order, 1],
        east_north=rows[order, 2:],
        recorded=recorded,
        dated=any(part.dated for part in parts),
        sampled=all(part.sampled for part in parts),
    )
