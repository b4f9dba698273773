from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiofix.data.packets import Packets
from radiofix.kernels.arrays import group_by
from tests import oracles
from tests.scenes import as_readings

times = st.integers(0, 400).map(lambda tick: tick / 64)
anchors, levels = st.sampled_from("abcde"), st.integers(-90, -40).map(float)


def grouped(rows, window=2.0):
    columns = ["time", "anchor", "rssi", "packet"][: len(rows[0])]
    readings = as_readings(pl.DataFrame(rows, schema=columns, orient="row"))
    packets = Packets.of(readings, window_s=window)
    names = np.array(readings.anchor_ids)[packets.anchor]
    return [
        (time, pytest.approx(dict(zip(names[low:high], packets.rssi[low:high], strict=True))))
        for time, (low, high) in zip(packets.moments.time, pairwise(packets.starts), strict=True)
    ]


@given(
    st.lists(
        st.tuples(times, anchors, levels, st.sampled_from([1, 2, 4097])), min_size=1, unique=True
    )
)
def test_grouping_by_id_equals_the_oracle(rows):
    assert grouped(rows) == oracles.packets_by_id(rows, 2.0)


@given(st.lists(st.tuples(times.map(lambda t: t / 4), anchors, levels), min_size=1, unique=True))
def test_grouping_by_time_equals_the_oracle(rows):
    assert grouped(rows, 0.5) == oracles.packets_by_time(rows, 0.5)


def test_a_sequence_number_that_comes_round_again_is_another_packet():
    rows = [(t, anchor, -60.0, "seq 7") for t in (0.0, 90.0) for anchor in "abc"]
    assert [time for time, _ in grouped(rows)] == [0, 90]


def test_a_burst_is_not_joined_by_an_anchor_that_missed_it():
    rows = [(i / 1000, a, -60.0) for i, a in enumerate("abc")]
    rows += [(0.45 + i / 1000, a, -70.0) for i, a in enumerate("dabc")]
    assert grouped(rows) == [(0, dict.fromkeys("abc", -60)), (0.45, dict.fromkeys("abcd", -70))]


def test_beacons_at_their_own_pace_are_gathered_round_by_round():
    rows = [(turn + i / 5, a, -60.0) for turn in range(3) for i, a in enumerate("abcde")]
    assert grouped(rows) == [(turn, dict.fromkeys("abcde", -60)) for turn in range(3)]


def test_devices_never_share_a_packet():
    rows = {"time": 0.0, "device": list("pqpq"), "anchor": list("aabb"), "rssi": -60, "packet": 1}
    assert Packets.of(as_readings(rows), window_s=2.0).moments.starts.tolist() == [0, 1, 2]


@given(st.lists(st.integers(0, 6)))
def test_group_by_is_a_stable_sort(keys):
    order, starts = group_by(np.array(keys, np.int32), 7)
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)
    assert np.diff(starts).tolist() == [keys.count(key) for key in range(7)]
