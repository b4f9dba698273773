"""From packets sent along a walk to the readings that anchors report."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from radiofix.core.arrays import Floats, Ints
from radiofix.core.errors import InputError
from radiofix.simulation.walk import Walk
from radiofix.simulation.world import World

STAMP_DELAY_S = 0.004  # An anchor stamps a packet up to this late.
SEQUENCE_NUMBERS = 4096
_TURN_S = 20.0  # A body turns by about a radian in this time.
_REGRIP_S = 60.0
_FLOOR_SOFTNESS_DB = 1.0
_HOPELESS_DB = 10.0  # So far under the floor, a lucky fade is too rare to draw for.
_LOUDEST_DBM = -10
_LINKS_AT_ONCE = 200_000


def hear(
    world: World,
    walk: Walk,
    packet_times: ArrayLike,
    power_db: float,
    rng: np.random.Generator,
    *,
    device: str = "device",
) -> pl.DataFrame:
    """Return readings (`time, device, anchor, rssi, packet`) of packets sent along a walk.

    `power_db` is how much stronger this device is than the usual one.
    """
    return readings_table(world, {device: receive(world, walk, packet_times, power_db, rng)})


def receive(
    world: World, walk: Walk, packet_times: ArrayLike, power_db: float, rng: np.random.Generator
) -> pl.DataFrame:
    """Return one device's readings, unsorted and with anchors by number, which is compact."""
    time_s = np.sort(np.array(packet_times, float, ndmin=1))
    if not np.isfinite(time_s).all():
        raise InputError("Packet times must be finite numbers of seconds.")
    xy, floor = walk.xy_at(time_s), _floor_numbers(world, walk, time_s)
    behind = _drifting_angle(time_s, _TURN_S, rng)
    behind_x, behind_y = np.cos(behind), np.sin(behind)
    grip_db = world.radio.grip_db * np.sin(_drifting_angle(time_s, _REGRIP_S, rng) / 2) ** 2
    sent_db = (power_db - grip_db).astype(np.float32)
    sequence = (rng.integers(SEQUENCE_NUMBERS) + np.arange(len(time_s))) % SEQUENCE_NUMBERS
    hopeless_dbm = (world.sensitivity_dbm - _HOPELESS_DB).astype(np.float32)
    anchor_x, anchor_y, _ = world.layout.anchor_xyz.T

    parts = []
    step = max(1, _LINKS_AT_ONCE // len(hopeless_dbm))
    for first in range(0, max(len(time_s), 1), step):
        batch = slice(first, first + step)
        level_dbm = world.level_dbm(xy[batch], floor[batch]) + sent_db[batch, None]
        link = np.flatnonzero(level_dbm > hopeless_dbm)
        link = link[rng.random(len(link)) >= world.radio.packet_loss]
        packet, anchor = np.divmod(link + first * len(hopeless_dbm), len(hopeless_dbm))

        dx, dy = anchor_x[anchor] - xy[:, 0][packet], anchor_y[anchor] - xy[:, 1][packet]
        toward_body = np.maximum(dx * behind_x[packet] + dy * behind_y[packet], 0)
        body_db = world.radio.body_db * toward_body**2 / (dx**2 + dy**2 + 1e-9)
        rssi = level_dbm.ravel()[link] - body_db + _fading_db(world, len(link), rng)

        floor_dbm = world.sensitivity_dbm[anchor] + rng.logistic(0, _FLOOR_SOFTNESS_DB, len(link))
        heard = np.flatnonzero(rssi > floor_dbm)
        columns = {
            "time": time_s[packet[heard]] + rng.uniform(0, STAMP_DELAY_S, len(heard)),
            "anchor": anchor[heard].astype(np.uint32),
            "rssi": np.minimum(np.rint(rssi[heard]), _LOUDEST_DBM).astype(np.int16),
            "packet": sequence[packet[heard]].astype(np.int32),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


def readings_table(world: World, received: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Merge what `receive` returned for each device into one table, sorted by time."""
    sizes = [len(part) for part in received.values()]
    device = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
    # Names take four times the room of numbers, so they go in after the sort.
    table = pl.concat(received.values()).with_columns(device=device)
    table = table.sort("time", maintain_order=True)
    return table.select(
        "time",
        _named(table["device"], list(received)),
        _named(table["anchor"], world.layout.anchor_ids),
        "rssi",
        "packet",
    )


def _named(numbers: pl.Series, names: Sequence[str]) -> pl.Series:
    return pl.Series(numbers.name, names).gather(numbers)


def _floor_numbers(world: World, walk: Walk, time_s: Floats) -> Ints:
    known = world.layout.floor_ids
    if strangers := sorted(set(walk.floor.tolist()) - set(known)):
        raise InputError(f"The walk is on floor {strangers[0]!r}; the site has {list(known)}.")
    numbers: Ints = np.argmax(walk.floor_at(time_s)[:, None] == np.array(known), axis=1)
    return numbers


def _drifting_angle(time_s: Floats, radian_s: float, rng: np.random.Generator) -> Floats:
    steps = rng.normal(0, np.sqrt(np.diff(time_s, prepend=time_s[:1]) / radian_s))
    return rng.uniform(0, 2 * np.pi) + np.cumsum(steps)


def _fading_db(world: World, count: int, rng: np.random.Generator) -> Floats:
    """Return Rician fading of unit mean power: deep dips, but only shallow peaks."""
    scattered = 1 / (1 + world.radio.rice_factor)
    in_phase, quadrature = rng.normal(0, np.sqrt(scattered / 2), (2, count))
    fading_db: Floats = 10 * np.log10((np.sqrt(1 - scattered) + in_phase) ** 2 + quadrature**2)
    return fading_db
