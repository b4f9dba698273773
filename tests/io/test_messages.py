import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiofix.io import messages
from radiofix.io.messages import OWN_TOPIC, Decoder, Malformed

OWN = {"time": 5, "device": "tag", "anchor": "hall", "rssi": -60}
NODE, GATEWAY = "espresense/devices/tag/hall", "home/hall/BTtoMQTT/020000000001"
BEACON = {"id": "02:00:00:00:00:0A", "rssi": -74, "uuid": "ab" * 16, "major": 1, "minor": 7}


def passed(topic, fields, reports):
    decode = Decoder().readings
    payloads = [(time, json.dumps(fields | {"rssi": rssi}).encode()) for time, rssi in reports]
    return [r.time for time, payload in payloads for r in decode(topic, payload, time)]


def test_overlapping_means_are_thinned_but_a_change_gets_through():
    reports = [(0, -70), (5, -71), (10, -70), (15, -70), (17, -75), (22, -76), (27, -78)]
    assert passed(NODE, {"rxAdj": 0}, reports) == [0, 15, 17, 27]
    assert passed(NODE, {"raw": 2.0}, reports) == [time for time, _ in reports]


def test_a_gateways_repeats_count_once():
    assert passed(GATEWAY, BEACON, [(0, -70), (0.01, -70), (0.02, -72), (1, -72)]) == [0, 0.02, 1]


def test_links_remembered_are_bounded(monkeypatch):
    monkeypatch.setattr(messages, "MAX_LINKS", 3)
    thinner = messages.Thinner(window_s=10, change_db=3)
    assert all(thinner.thinned(messages.Reading(0, device, "a", -60)) for device in "abcdea")


@pytest.mark.parametrize(
    "change",
    [{"rssi": r} for r in (0, "-60", True, None, float("nan"), -(10**400))]
    + [{"time": t} for t in (-1, 1.7e12, "soon", "2026-01-02T03:04:05", [])]
    + [{"device": d} for d in ("", None, "\ud800", "a\nb", "x" * 201, {})]
    + [{"extra": [[[[[[[[0]]]]]]]]}, {"extra": "x" * 2**20}],
)
def test_bad_readings_are_malformed(change):
    with pytest.raises(Malformed):
        Decoder().readings(OWN_TOPIC, json.dumps(OWN | change).encode(), 0)


KEYS = st.sampled_from([*OWN, *BEACON, "rxAdj"])
VALUES = st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers())
PAYLOADS = st.dictionaries(KEYS, VALUES).map(lambda d: json.dumps(OWN | BEACON | d).encode())


@given(st.sampled_from([OWN_TOPIC, NODE, GATEWAY]), PAYLOADS | st.binary() | st.just(b"[" * 99999))
def test_any_payload_gives_readings_or_is_malformed(topic, payload):
    with suppress(Malformed):
        assert all(r.rssi < 0 for r in Decoder().readings(topic, payload, 0))
