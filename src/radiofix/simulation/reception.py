"""When devices send packets, and the readings that anchors report of them."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from radiofix.errors import InputError
from radiofix.kernels.arrays import Floats, Ints, Singles
from radiofix.kernels.compiled import kernel
from radiofix.simulation.walk import Walk
from radiofix.simulation.world import World

PHONE_PACKETS_PER_S = 0.6
_BURST_PACKETS = 3.0
_WITHIN_BURST_S = (0.02, 0.12)
_DOZE_CHANCE = 0.03
_DOZE_S = (30.0, 100.0)
_PAUSE_SPREAD = 0.8  # of the logarithm
STAMP_DELAY_S = 0.004  # An anchor stamps a packet up to this late.
SEQUENCE_NUMBERS = 4096
_TURN_S = 20.0  # A body turns by about a radian in this time.
_REGRIP_S = 60.0
_FLOOR_SOFTNESS_DB = 1.0
_HOPELESS_DB = 8.0  # So far under the floor, a lucky fade is too rare to draw for.
_LOUDEST_DBM = -10
_DB_PER_LOG = 10 / math.log(10)
_LINKS_AT_ONCE = 200_000


def bursty_times(
    start_s: float,
    end_s: float,
    rng: np.random.Generator,
    *,
    packets_per_s: float = PHONE_PACKETS_PER_S,
) -> Floats:
    """Return a phone's packet times: bursts a few seconds apart, and now and then a long doze."""
    cycle_s = _BURST_PACKETS / packets_per_s
    # A busy phone dozes less, or it could not keep up its rate.
    doze_chance = min(_DOZE_CHANCE, 0.35 * cycle_s / float(np.mean(_DOZE_S)))
    pause_s = (cycle_s - doze_chance * float(np.mean(_DOZE_S))) / (1 - doze_chance)
    runs, now_s = [np.empty(0)], start_s
    while now_s < end_s:
        bursts = int((end_s - now_s) / cycle_s) + 16
        gap_s = pause_s * rng.lognormal(-(_PAUSE_SPREAD**2) / 2, _PAUSE_SPREAD, bursts)
        gap_s = np.where(rng.random(bursts) < doze_chance, rng.uniform(*_DOZE_S, bursts), gap_s)
        sizes = 1 + rng.poisson(_BURST_PACKETS - 1, bursts)
        step_s = rng.uniform(*_WITHIN_BURST_S, sizes.sum())
        step_s[np.cumsum(sizes) - 1] = gap_s
        time_s = now_s + np.cumsum(np.concatenate(([0], step_s)))
        runs.append(time_s[:-1])
        now_s = time_s[-1]
    # Starting just before a burst means that even a short visit sends something.
    time_s = np.concatenate(runs) + rng.uniform(0, min(pause_s, max(end_s - start_s, 0) / 2))
    return time_s[time_s < end_s]


def steady_times(
    start_s: float, end_s: float, rng: np.random.Generator, *, packets_per_s: float = 1.0
) -> Floats:
    """Return a beacon's packet times: evenly paced, each one up to a sixth of a period late."""
    slots = np.arange(rng.random(), (end_s - start_s) * packets_per_s)
    time_s = start_s + (slots + rng.uniform(0, 1 / 6, len(slots))) / packets_per_s
    return time_s[time_s < end_s]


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
    radio, xy, floor = world.radio, walk.xy_at(time_s), _floor_numbers(world, walk, time_s)
    behind = _drifting_angle(time_s, _TURN_S, rng)
    sent_db = power_db - radio.grip_db * np.sin(_drifting_angle(time_s, _REGRIP_S, rng) / 2) ** 2
    rice_factor = np.where(
        walk.moving_at(time_s), radio.moving_rice_factor, radio.still_rice_factor
    )
    packets = np.column_stack((xy, behind, sent_db, 1 / (1 + rice_factor)))
    anchors = np.column_stack((world.layout.anchor_xyz[:, :2], world.sensitivity_dbm))
    first_number = rng.integers(SEQUENCE_NUMBERS)

    parts = []
    step = max(1, _LINKS_AT_ONCE // len(anchors))
    for first in range(0, max(len(time_s), 1), step):
        batch = slice(first, first + step)
        level_dbm = world.level_dbm(xy[batch], floor[batch])
        link, rssi = _decode(
            level_dbm, packets[batch], anchors, float(radio.body_db), float(radio.packet_loss), rng
        )
        packet, anchor = np.divmod(link + first * len(anchors), len(anchors))
        columns = {
            "time": time_s[packet] + rng.uniform(0, STAMP_DELAY_S, len(link)),
            "anchor": anchor.astype(np.uint32),
            "rssi": np.minimum(np.rint(rssi), _LOUDEST_DBM).astype(np.int16),
            "packet": ((first_number + packet) % SEQUENCE_NUMBERS).astype(np.int32),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


@kernel
def _decode(
    level_dbm: Singles,
    packets: Floats,
    anchors: Floats,
    body_db: float,
    packet_loss: float,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Return the flat indices of the (packet, anchor) links that get through, and their dBm.

    A packet's row is x, y, the bearing of the body, the power in dB and the share of it that is
    scattered. An anchor's row is x, y and its floor in dBm.
    """
    links, rssi = np.empty(level_dbm.size, np.int64), np.empty(level_dbm.size)
    count = 0
    for p in range(len(packets)):
        x, y, sent_db, scattered = packets[p, 0], packets[p, 1], packets[p, 3], packets[p, 4]
        body_x, body_y = math.cos(packets[p, 2]), math.sin(packets[p, 2])
        steady, echo = math.sqrt(1 - scattered), math.sqrt(scattered / 2)
        for a in range(len(anchors)):
            dbm, floor_dbm = level_dbm[p, a] + sent_db, anchors[a, 2]
            if dbm < floor_dbm - _HOPELESS_DB:
                continue
            dx, dy = anchors[a, 0] - x, anchors[a, 1] - y
            toward_body = max(dx * body_x + dy * body_y, 0.0)
            dbm -= body_db * toward_body * toward_body / (dx * dx + dy * dy + 1e-9)
            # Rician fading of unit mean power: deep dips, but only shallow peaks.
            real, imaginary = steady + echo * rng.standard_normal(), echo * rng.standard_normal()
            dbm += _DB_PER_LOG * math.log(real * real + imaginary * imaginary)
            miss_odds = math.exp((floor_dbm - dbm) / _FLOOR_SOFTNESS_DB)
            if rng.random() * (1 + miss_odds) < 1 - packet_loss:
                links[count], rssi[count] = p * len(anchors) + a, dbm
                count += 1
    return links[:count], rssi[:count]


def readings_table(world: World, received: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Merge what `receive` returned for each device into one table, sorted by time."""
    sizes = [len(part) for part in received.values()]
    device = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
    # Names take four times the room of numbers, so they go in after the sort.
    table = pl.concat(received.values()).with_columns(device=device)
    table = table.sort("time", maintain_order=True)
    return table.select(
        "time",
        pl.Series("device", list(received)).gather(table["device"]),
        pl.Series("anchor", world.layout.anchor_ids).gather(table["anchor"]),
        "rssi",
        "packet",
    )


def _floor_numbers(world: World, walk: Walk, time_s: Floats) -> Ints:
    known = world.layout.floor_ids
    if strangers := sorted(set(walk.floor.tolist()) - set(known)):
        raise InputError(f"The walk is on floor {strangers[0]!r}; the site has {list(known)}.")
    numbers: Ints = np.argmax(walk.floor_at(time_s)[:, None] == np.array(known), axis=1)
    return numbers


def _drifting_angle(time_s: Floats, radian_s: float, rng: np.random.Generator) -> Floats:
    steps = rng.normal(0, np.sqrt(np.diff(time_s, prepend=time_s[:1]) / radian_s))
    return rng.uniform(0, 2 * np.pi) + np.cumsum(steps)
