from datetime import UTC, datetime

import numpy as np
import pedpy
import polars as pl
import pytest
from numpy.testing import assert_allclose

import radiofix
from radiofix import InputError
from tests.scenes import CORNERS, heard, site_of
from tests.site.test_zones import NESTED, ROOMS, box

SITE = site_of(zones=ROOMS)


def track_of(*legs, device="tag", radius=2.0):
    """Each leg is a first time, a last time and an x."""
    rows = [(float(t), device, float(x), 2.0, radius) for a, b, x in legs for t in range(a, b + 1)]
    return pl.DataFrame(rows, ["time", "device", "x", "y", "radius"], orient="row")


def stays(track, site=SITE):
    return radiofix.visits(track, site=site).select("zone", "enter", "leave").rows()


def test_a_short_silence_does_not_split_a_stay_and_a_long_one_is_no_dwell():
    assert stays(track_of((0, 10, 2), (70, 80, 2), (900, 910, 2))) == [
        ("west", 0, 80),
        ("west", 900, 910),
    ]


SMALL = {"a": (0, 0), "b": (5, 0), "c": (5, 4), "d": (0, 4)}
METHODS = [
    {},
    {"live": True},
    {"every": "5s"},
    {"away_after": "600s"},
    {"away_after": "20s"},
    {"smooth": "ema"},
    {"method": "lateration", "smooth": "gaussian", "every": "1s"},
]


def comings_and_goings(anchors):
    times = np.r_[20:80, 140:200, 335:400, 700]
    visitor = heard(1.7e9 + times, (2, 2), anchors, noise=2)
    rows = pl.concat([visitor, heard(1.7e9 + np.r_[0, 1000], (4, 3), anchors, device="other")])
    outline = [(0, 0), (5, 0), (5, 4), (0, 4)]
    room = {"id": "room", "outline": [(-9, -9), (19, -9), (19, 19), (-9, 19)]}
    return rows, site_of(anchors, zones=[room], floors=[{"id": "0", "outline": outline}])


def spans(track, site):
    return radiofix.visits(track, site=site).filter(device="tag")["enter", "leave"].to_numpy()


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("anchors", [SMALL, dict(list(SMALL.items())[:2])], ids=len)
def test_a_visit_lasts_from_the_first_reading_to_the_last(anchors, options):
    rows, site = comings_and_goings(anchors)
    found = spans(radiofix.track(rows, site=site, **options), site) - 1.7e9
    assert_allclose(found, [(20, 199), (335, 399), (700, 700)], atol=1e-3)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_dated_track_carries_when_its_device_was_last_heard(tmp_path, suffix):
    rows, site = comings_and_goings(SMALL)
    rows = rows.with_columns(pl.from_epoch(pl.col("time").cast(int)))
    radiofix.track(rows, site=site, output=(path := tmp_path / f"track{suffix}"))
    assert radiofix.visits(path, site=site).filter(device="tag")["seconds"].to_list() == [
        179,
        64,
        0,
    ]


@pytest.mark.parametrize("live", [False, True])
def test_a_track_without_silence_still_gives_visits(live):
    rows, site = comings_and_goings(CORNERS)
    site = site.model_copy(update={"floors": ()})
    track = radiofix.track(rows, site=site, live=live).drop("silence")
    assert_allclose(spans(track, site) - 1.7e9, [(20, 199), (335, 399), (700, 700)], atol=11)


@pytest.mark.parametrize("anchors", [SMALL, dict(list(SMALL.items())[:2])], ids=len)
def test_without_silence_a_radius_at_its_most_costs_no_heard_time(anchors):
    rows, site = comings_and_goings(anchors)
    found = spans(radiofix.track(rows, site=site, live=True).drop("silence"), site) - 1.7e9
    assert all(any(a - 9 <= t <= b + 9 for a, b in found) for t in (20, 199, 335, 399, 700))


def test_a_stay_counts_for_the_enclosing_zone_and_a_boundary_does_not_flap():
    nested = stays(
        track_of((0, 9, 7), (10, 29, 2), (30, 40, 7)),
        site_of(zones=[NESTED[0], {"id": "all", "outline": box(0, 9)}]),
    )
    assert nested == [("all", 0, 40), ("desk", 12, 31)]
    jitter = track_of((0, 99, 0)).with_columns(x=4.6 + pl.col("time") % 2 * 0.8)
    assert stays(jitter) == [("west", 0, 99)]


def test_visits_follow_the_tracks_own_zones_in_any_row_order(store):
    track = radiofix.track(store.readings, site=store.site, method="lateration", smooth="gaussian")
    changes = (pl.col("zone") != pl.col("zone").shift()).fill_null(pl.col("zone").is_not_null())
    entries = track.filter(changes.over("device")).select("device", "zone", enter="time")
    found = radiofix.visits(track.sample(fraction=1, shuffle=True, seed=0), site=store.site)
    assert found.select("device", "zone", "enter").equals(entries)


def test_dwell_occupancy_flows_and_heat_agree_with_a_count_by_hand():
    talkative = track_of((0, 60, 2), device="b")
    track = pl.concat(
        [
            track_of((0, 28, 2), (29, 120, 8)),
            talkative,
            talkative.with_columns(pl.col("time") + 0.5).head(60),
        ]
    )
    dwell = radiofix.dwell(track, site=SITE).select("zone", "visits", "seconds")
    assert dwell.rows() == [("west", 2, 90), ("east", 1, 90)]
    occupancy = radiofix.occupancy(track, site=SITE, every="1m")
    assert occupancy["devices"].to_list() == [2, 1, 1.5, 0, 0.5, 1]
    assert radiofix.flows(track, site=SITE).rows() == [("west", "east", 1)]
    heat = radiofix.heat_map(track, site=SITE, cell_m=5)["0"]
    assert heat.seconds.tolist() == [[89, 91], [0, 0]]


def test_ids_stay_text_in_a_spreadsheet_and_read_back(command, tmp_path):
    zones = "[[zones]]\nid = '=1+1'\noutline = [[0, 0], [9, 0], [9, 9], [0, 9]]\n"
    (tmp_path / "site.toml").write_text(zones)
    track = track_of((0, 9, 2), device="'@me").with_columns(
        time=pl.from_epoch(pl.col("time").cast(int))
    )
    track.write_csv(tmp_path / "track.csv")
    assert command("visits", "track.csv", "--site", "site.toml").stdout.splitlines() == [
        "device,zone,enter,leave,seconds",
        "'@me,'=1+1,1970-01-01T00:00:00.000000Z,1970-01-01T00:00:09.000000Z,9.0",
    ]
    found = radiofix.visits(tmp_path / "track.csv", site=tmp_path / "site.toml")
    assert found.row(0)[:3] == ("@me", "=1+1", datetime(1970, 1, 1, tzinfo=UTC))


def test_a_site_without_zones_is_refused():
    with pytest.raises(InputError, match="no zones"):
        radiofix.visits(track_of((0, 9, 2)), site=site_of())


def test_pedpy_opens_an_export_and_finds_the_walking_speed(tmp_path):
    t = np.cumsum(np.random.default_rng(0).uniform(0.3, 0.7, 100))
    track = pl.concat(
        pl.DataFrame({"time": t, "device": d, "x": 1.4 * t, "y": y}) for y, d in enumerate("pq")
    )
    radiofix.convert(track, output=tmp_path / "walk.txt")
    loaded = pedpy.load_trajectory_from_txt(trajectory_file=tmp_path / "walk.txt")
    assert (loaded.frame_rate, loaded.number_pedestrians) == (2, 2)
    assert_allclose(
        pedpy.compute_individual_speed(traj_data=loaded, frame_step=1)["speed"], 1.4, atol=0.01
    )
