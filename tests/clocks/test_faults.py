"""One wrong clock, of an anchor, a device or the host, moves and stops nothing else."""

import shutil
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radiofix
from radiofix.clocks.host import HostClock
from radiofix.io.captures.pcap import PcapReader
from radiofix.service.real_time import RealTimeTracker
from tests.scenes import heard, site_of

T0, DAY_S = 1.8e9, 86_400.0
PLACES = {"ana": (2, 4), "ben": (8, 3), "cy": (5, 7)}
SEEDS = range(4)


def household(seconds, devices=3, seed=0):
    """Readings with `arrival`, the true time."""
    parts = [
        heard(T0 + np.arange(seconds) + 0.2 * i, place, device=name, noise=2, seed=seed + i)
        for i, (name, place) in enumerate(list(PLACES.items())[:devices])
    ]
    return pl.concat(parts).drop("x", "y").sort("time").with_columns(arrival="time")


def offset_s(rng):
    """From a second to fifty years, either way."""
    longest_s = rng.choice([60, 50 * 365 * DAY_S])
    return float(rng.choice([-1, 1]) * np.exp(rng.uniform(0, np.log(longest_s))))


def spells(rng):
    """Three faults in turn: from when, until when, and by how much."""
    starts = T0 + 20 + 50 * np.arange(3)
    return [(start, start + rng.integers(1, 30), offset_s(rng)) for start in starts]


def with_faults(rows, culprit, faults):
    error = sum(by * pl.col("arrival").is_between(start, end, "left") for start, end, by in faults)
    return rows.with_columns(pl.col("time") + error * culprit)


def each_second(rows):
    return rows.group_by(pl.col("arrival").floor(), maintain_order=True)


def is_right(found, device, at):
    own = found.filter(pl.col("device") == device, pl.col("time").is_between(at - 5, at + 1))
    return (
        len(own) and np.hypot(own["x"] - PLACES[device][0], own["y"] - PLACES[device][1]).max() < 4
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("culprit", [{"anchor": "b"}, {"device": "ben"}], ids=str)
def test_in_a_stream_no_good_reading_is_lost_or_kept_waiting(culprit, seed):
    rng, ((column, name),) = np.random.default_rng(seed), culprit.items()
    rows = with_faults(household(170, 2 + seed % 2), pl.col(column) == name, spells(rng))
    tracker, found = radiofix.Tracker(site=site_of()), []
    for (second,), batch in each_second(rows):
        found.append(tracker.push(batch.drop("arrival")))
        assert second - 4 <= tracker.final_until <= second
    ana = pl.concat(found).filter(device="ana")
    assert ana["time"].to_list() == (T0 + np.arange(len(ana))).tolist()
    assert (ana["silence"] <= 1).all()
    assert tracker.late + tracker.early <= (rows["time"] != rows["arrival"]).sum()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_stream_follows_when_all_its_clocks_step_together(seed):
    rng = np.random.default_rng(seed)
    faults = [(T0 + 20, T0 + 50, offset_s(rng)), (T0 + 80, T0 + 110, offset_s(rng))]
    tracker = radiofix.Tracker(site=site_of())
    for (second,), batch in each_second(with_faults(household(130, 1 + seed % 3), True, faults)):
        found = tracker.push(batch.drop("arrival"))
        if (second - T0 - 20) % 30 >= 10 and second > T0 + 5:
            assert is_right(found, "ana", batch["time"][0])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("culprit", ["anchor", "device", "host", "host, which stamps them"])
def test_in_real_time_tracking_is_right_again_within_10_s(culprit, seed, monkeypatch):
    faults, clocks = spells(np.random.default_rng(seed)), {"true": T0, "error": 0.0}
    monkeypatch.setattr(time, "monotonic", lambda: clocks["true"] - T0)
    monkeypatch.setattr(time, "time", lambda: clocks["true"] + clocks["error"])
    wrong = {"anchor": pl.col("anchor") == "b", "device": pl.col("device") == "ben"}
    rows = with_faults(household(170, 2 + seed % 2), wrong.get(culprit, False), faults)
    host, tracker = HostClock(), RealTimeTracker(site_of())
    for (second,), batch in each_second(rows):
        clocks["true"] = second + 0.5
        if "host" in culprit:
            clocks["error"] = sum(by * (start <= second < end) for start, end, by in faults)
        if "stamps" in culprit:
            batch = batch.with_columns(time=host.now())
        found = tracker.step(batch.drop("arrival"), host.now())
        since_s = min(
            second - edge for fault in [(T0, T0), *faults] for edge in fault[:2] if edge <= second
        )
        if since_s >= 10 or ("stamps" not in culprit and second > T0 + 3):
            assert is_right(found, "ana", batch.filter(device="ana", anchor="a")["time"][0])


@pytest.mark.parametrize("devices", [("ana", "ben"), ("phone", "phone")])
def test_two_readings_an_hour_ahead_count_as_early(devices, caplog):
    rows, tracker = household(40).drop("arrival"), radiofix.Tracker(site=site_of())
    ahead = pl.DataFrame({"time": T0 + 3620, "device": devices, "anchor": ["a", "b"], "rssi": -60})
    before, after = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    found = pl.concat([*map(tracker.push, (before, ahead, after)), tracker.flush()])
    assert_frame_equal(
        found.sort("device", "time"), radiofix.track(rows, site=site_of(), live=True)
    )
    assert (tracker.early, tracker.late) == (2, 0)
    assert caplog.messages == [
        "Readings of a sender are from the future, and are not used. Check its clock."
    ]


def test_a_device_that_was_outlasted_by_a_wrong_clock_is_tracked_when_it_returns():
    rows = with_faults(household(220, 2), pl.col("device") == "ben", [(T0 + 10, T0 + 999, 3600)])
    rows = rows.filter((pl.col("device") == "ben") | ~pl.col("time").is_between(T0 + 30, T0 + 200))
    tracker = radiofix.Tracker(site=site_of())
    found = [tracker.push(batch.drop("arrival")) for _, batch in each_second(rows)]
    assert all(is_right(found[second], "ana", T0 + second) for second in range(210, 220))


def test_a_backlog_does_not_turn_a_service_back(monkeypatch):
    ran = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: ran[0])
    tracker = RealTimeTracker(site_of())
    tracker.step(household(1).drop("arrival"), T0)
    for batch in household(600).drop("arrival").iter_slices(100):
        ran[0] += 0.1
        tracker.step(batch.with_columns(pl.col("time") - 3600), T0 + ran[0])
        assert tracker.clock >= T0


def converted(rows):
    return radiofix.convert(rows.drop("arrival")).sort("device", "anchor", "time")


@pytest.mark.parametrize("seed", range(20))
def test_in_a_file_no_good_reading_moves(seed):
    rng = np.random.default_rng(seed)
    start, by = T0 + rng.choice([0, 100, 300]), offset_s(rng)
    rows = household(600).with_columns(packet=(pl.col("time") - T0).cast(int) % 4096)
    rows = with_faults(rows, pl.col("anchor") == "b", [(start, start + rng.choice([30, 400]), by)])
    rows = rows if seed % 3 else rows.drop("packet")
    good = rows.filter(pl.col("time") == pl.col("arrival")).sort("time")
    found = good.join(converted(rows), ["device", "anchor", "rssi"], how="left")
    assert found["time_right"].null_count() == 0
    assert (found["time"] - found["time_right"]).abs().max() < 0.25


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("anchors", "by"), [("b", -T0), ("bc", -T0), ("b", 30 * DAY_S), ("b", -3 * DAY_S)]
)
def test_a_node_that_stamps_a_while_from_1970_is_set_aside_and_named(anchors, by, live, caplog):
    culprit = pl.col("anchor").is_in(list(anchors))
    rows = with_faults(household(120), culprit, [(T0 + 50, T0 + 80, by)])
    options = {"site": site_of(), "method": "centroid", "live": live}
    expected = radiofix.track(rows.filter(time=pl.col("arrival")).drop("arrival"), **options)
    assert_frame_equal(radiofix.track(rows.drop("arrival"), **options), expected)
    assert f"Set aside {90 * len(anchors)} readings of 'b'" in caplog.text
    findings = radiofix.check(rows.drop("arrival"), site=site_of()).findings
    assert [f.ids[0] for f in findings if f.kind == "clock"] == list(anchors)


@pytest.mark.parametrize(
    "later",
    [
        heard(T0 + 7 * DAY_S + np.arange(600), (2, 4), device="stranger"),
        heard(T0 + 3600 * np.arange(2, 200), (2, 4), device="ana"),
        heard(T0 + 3600 + np.arange(5), (2, 4), device="ana"),
    ],
    ids=["another day", "a tag in a drawer", "past the door"],
)
def test_what_one_anchor_alone_truly_heard_later_is_kept(later):
    rows = pl.concat([household(600), later.filter(anchor="b").drop("x", "y")], how="diagonal")
    assert len(converted(rows)) == len(rows)


def test_one_steady_sender_cannot_make_two_days_one():
    day = heard(T0 + np.arange(300), (2, 4)).with_columns(packet=(pl.col("time") - T0).cast(int))
    later = pl.col("anchor").is_in(list("def"))
    rows = day.with_columns(pl.col("time") + DAY_S * later, arrival=0)
    assert converted(rows)["time"].sort().to_list() == pytest.approx(rows["time"].sort(), abs=0.01)


@pytest.mark.parametrize("site", [None, ("one", "two"), ("other",)], ids=str)
@pytest.mark.parametrize(
    "naming", ["{sniffer}_{date}.pcap", "{sniffer}/{date}.pcap", "{sniffer}x{date}.pcap"]
)
def test_six_real_days_of_two_sniffers_stay_where_they_are(needs_data, tmp_path, naming, site):
    times = []
    for path in needs_data("brno").rglob("*.pcap"):
        sniffer = {"1": "one", "2": "two"}[path.parent.name[-1]]
        copy = tmp_path / naming.format(sniffer=sniffer, date=path.name.split("_")[1])
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(path, copy)
        times += [places.time for places in PcapReader(path.name).frames([path.read_bytes()])]
    site = site and site_of({name: (10 * i, 4) for i, name in enumerate(site)})
    found, stamped = radiofix.convert(tmp_path, site=site)["time"], np.sort(np.concatenate(times))
    assert len(found) > 0.99 * len(stamped)
    after = np.searchsorted(stamped, found).clip(1, len(stamped) - 1)
    assert np.abs(stamped[[after - 1, after]] - found.to_numpy()).min(axis=0).max() < 3
    days = [np.unique(t // DAY_S, return_counts=True)[1] for t in (found.to_numpy(), stamped)]
    assert days[0] == pytest.approx(days[1], rel=0.01)
