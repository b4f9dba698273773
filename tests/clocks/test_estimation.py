import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.experiments.captures import real_offsets_s
from radiofix.clocks.estimation import estimate_clocks
from radiofix.clocks.matches import MOST_PAIRS, shared_packets

START_S = 1.7e9


def traffic(anchors, *, packets=6000, devices=20, seconds=3000, ids=4096, steady=False):
    """A row of anchors, in which each packet is heard by two neighbours."""
    rng = np.random.default_rng(0)
    turn = np.arange(packets)
    time = turn * seconds / packets if steady else np.sort(rng.uniform(0, seconds, packets))
    left = rng.integers(anchors - 1, size=packets)
    return (
        START_S + np.tile(time, 2) + rng.normal(0, 5e-4, 2 * packets),
        np.tile(turn % devices, 2).astype(np.int32),
        np.concatenate([left, left + 1]).astype(np.int32),
        np.tile(turn // devices % ids, 2),
    )


def aligned(heard, offsets_s, drifts=None):
    """Return the clocks, and how far each corrected time is from the true one."""
    time, device, anchor, packet = heard
    shown = time + np.array(offsets_s)[anchor]
    if drifts is not None:
        shown += np.array(drifts)[anchor] * (time - START_S)
    clocks = estimate_clocks(shown, device, anchor, packet, len(offsets_s))
    return clocks, clocks.corrected(shown, anchor) - time


@pytest.mark.parametrize("ids", [4096, 256])
def test_a_chain_of_85_drifting_clocks_is_aligned(ids):
    rng = np.random.default_rng(1)
    offsets_s, drifts = rng.uniform(-2.5, 2.5, 85), rng.normal(0, 2e-5, 85)
    heard = traffic(85, packets=20_000, ids=ids)
    clocks, error_s = aligned(heard, offsets_s, drifts)
    common = np.polynomial.Polynomial.fit(heard[0], error_s, 1)
    assert clocks.estimated.all()
    assert np.abs(error_s - common(heard[0])).max() < 0.005
    assert error_s.mean() == pytest.approx(np.median(offsets_s), abs=0.15)


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize(("offset_s", "drift"), [(3600, 0), (-START_S, 0), (0, 1e-3)])
def test_one_bad_clock_moves_nothing_else_and_is_named(bad, offset_s, drift, caplog):
    only = np.arange(5) == bad
    clocks, error_s = aligned(traffic(5, ids=64), only * offset_s, only * drift)
    clocks.warn("abcde")
    assert np.abs(error_s).max() < 0.002
    (message,) = caplog.messages
    assert [name for name in "abcde" if repr(name) in message] == ["abcde"[bad]]


@pytest.mark.parametrize(
    ("offsets_s", "common_s"),
    [([3, 1], 3), ([0, 4, 1], 1), ([-START_S, 2], 2), ([3600, 0, 1, 2, 3601, 3, 4], 2)],
)
def test_the_common_clock_is_the_median_or_the_first(offsets_s, common_s):
    assert_allclose(aligned(traffic(len(offsets_s)), offsets_s)[1], common_s, atol=0.002)


def test_a_day_of_drift_is_followed():
    _, error_s = aligned(traffic(2, seconds=86_400, ids=64), [0, 2], [0, 1e-4])
    assert np.abs(error_s).max() < 0.002


def test_a_steady_sender_whose_ids_wrap_gives_the_near_gap():
    heard = traffic(2, devices=1, ids=256, steady=True)
    assert np.abs(aligned(heard, [0, 4])[1]).max() < 0.002


@pytest.mark.parametrize("devices", [1, 20])
def test_anchors_that_share_only_ids_are_left_alone(devices):
    time, device, anchor, packet = (c[:6000] for c in traffic(2, devices=devices, ids=64))
    anchor = (time > np.median(time)).astype(np.int32)
    clocks = estimate_clocks(time, device, anchor, packet, 3)
    assert not clocks.estimated.any()
    assert_array_equal(clocks.corrected(time, anchor), time)


@pytest.mark.parametrize("rows", [0, 50])
def test_no_ids_give_no_estimate(rows):
    time, device, anchor, _ = (column[::200][:rows] for column in traffic(2))
    assert not estimate_clocks(time, device, anchor, np.full(rows, -1), 2).estimated.any()


def test_matches_are_those_of_a_double_loop():
    time, device, anchor, packet = traffic(3, packets=60, devices=2, seconds=1e5, ids=10)
    rows = list(zip(anchor, time, zip(device, packet, strict=True), strict=True))
    expected = [(a, b, s, t) for a, s, k in rows for b, t, key in rows if a < b and k == key]
    found = shared_packets(time, device, anchor, packet, 3)
    assert sorted(zip(*found[:4], strict=True)) == sorted(expected)


def test_much_traffic_is_sampled_whatever_its_order():
    heard = traffic(4, packets=150_000, seconds=86_400, ids=256)
    order = np.random.default_rng(2).permutation(len(heard[0]))
    clocks, error_s = aligned(heard, [0, 1, 2, 3600])
    shuffled, _ = aligned([column[order] for column in heard], [0, 1, 2, 3600])
    assert len(shared_packets(*heard, 4).a) <= MOST_PAIRS
    assert_allclose(error_s, 1, atol=0.002)
    assert_array_equal(clocks.offset_s, shuffled.offset_s)


def test_two_real_sniffers_drift_apart_over_a_day(needs_data):
    assert_allclose(real_offsets_s(needs_data("captures")), [1.2, 1.6], atol=0.1)
