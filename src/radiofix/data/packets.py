"""Co-occurrences: the readings that several anchors took of one transmission."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.data.fixes import Moments
from radiofix.data.readings import NO_PACKET, Readings
from radiofix.kernels.arrays import Codes, Floats, Ints, group_by
from radiofix.kernels.compiled import kernel

WINDOW_S = 2.0
BURST_S = 0.05
_SILENCE_IN_LENGTHS = 5.0
_ID_SLOTS = 4096


@dataclass(frozen=True, slots=True)
class Packets:
    """Groups of readings, each with at most one level from an anchor."""

    moments: Moments
    starts: Ints  # (packets + 1,)
    anchor: Codes
    rssi: Floats

    @classmethod
    def of(cls, readings: Readings, *, window_s: float, live: bool = False) -> Self:
        """Group readings by their packet id, or by time where they have none.

        Ids wrap and repeat, so no packet lasts longer than `window_s`. Without an id, a packet
        also ends when an anchor reports again, or when three anchors and more are followed by a
        silence that is long beside the packet. That keeps a sniffers' burst together, and also
        one round of beacons that each send at their own pace.

        A packet bears the time of its first reading; live, the time when it is known to be whole.
        """
        anchors = len(readings.anchor_ids)
        member, opened, closed, stay_starts = _assign(
            readings.starts, readings.time, readings.anchor, readings.packet, anchors, window_s
        )
        order, starts = group_by(member, len(opened))
        starts, anchor, rssi, _ = mean_by_anchor(
            starts[:-1], starts[1:], readings.anchor[order], readings.rssi[order], anchors
        )
        return cls(Moments(closed if live else opened, stay_starts), starts, anchor, rssi)


@kernel
def _assign(
    stays: Ints, time: Floats, anchor: Codes, packet_id: Ints, anchors: int, window_s: float
) -> tuple[Codes, Floats, Floats, Ints]:
    member = np.empty(len(time), np.int32)
    opener = np.empty(len(time), np.int64)
    closed = np.empty(len(time))
    stay_starts = np.zeros(len(stays), np.int64)
    # Packets whose ids share a slot are chained, newest first.
    newest, older = np.full(_ID_SLOTS, -1), np.empty(len(time), np.int64)
    last_reading = np.full(anchors, -1)
    count = 0
    for stay in range(len(stays) - 1):
        unnamed, heard = -1, 0
        for i in range(stays[stay], stays[stay + 1]):
            now, slot = time[i], packet_id[i] % _ID_SLOTS
            if packet_id[i] == NO_PACKET:
                packet, before = unnamed, last_reading[anchor[i]]
                repeats = packet >= 0 and before >= opener[packet]
                if repeats and now - time[before] > BURST_S:
                    closed[packet] = min(closed[packet], now)
                    packet = -1
                if not repeats or packet < 0 or now > closed[packet]:
                    last_reading[anchor[i]] = i
                    heard += 1
            else:
                packet = newest[slot]
                while packet >= stay_starts[stay] and packet_id[opener[packet]] != packet_id[i]:
                    packet = older[packet] if now <= closed[packet] else -1
            if packet < stay_starts[stay] or now > closed[packet]:
                packet, count = count, count + 1
                opener[packet], closed[packet] = i, now + window_s
                if packet_id[i] == NO_PACKET:
                    unnamed, heard = packet, 1
                else:
                    older[packet], newest[slot] = newest[slot], packet
            if packet == unnamed and heard >= 3:
                began = time[opener[packet]]
                silence = max(BURST_S, _SILENCE_IN_LENGTHS * (now - began))
                closed[packet] = min(began + window_s, now + silence)
            member[i] = packet
        stay_starts[stay + 1] = count
        for packet in range(stay_starts[stay] + 1, count):
            closed[packet] = max(closed[packet], closed[packet - 1])
    return member, time[opener[:count]], closed[:count], stay_starts


@kernel
def mean_by_anchor(
    low: Ints, high: Ints, anchor: Codes, value: Floats, anchors: int
) -> tuple[Ints, Codes, Floats, Floats]:
    """For each range of readings, return its anchors' mean values and counts, end to end."""
    most = 0
    for group in range(len(low)):
        most += min(high[group] - low[group], anchors)
    starts = np.zeros(len(low) + 1, np.int64)
    heard, mean, count = np.empty(most, np.int32), np.empty(most), np.empty(most)
    place, used = np.full(anchors, -1), 0
    for group in range(len(low)):
        for i in range(low[group], high[group]):
            if place[anchor[i]] < starts[group]:
                place[anchor[i]], heard[used], mean[used], count[used] = used, anchor[i], 0.0, 0.0
                used += 1
            k = place[anchor[i]]
            count[k] += 1
            mean[k] += (value[i] - mean[k]) / count[k]
        starts[group + 1] = used
    return starts, heard[:used], mean[:used], count[:used]
