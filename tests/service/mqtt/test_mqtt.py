import json
import math
import re
import shutil
from contextlib import contextmanager

import pytest

from radiofix.clocks.host import HostClock
from radiofix.errors import InputError
from radiofix.io.messages import NODE_TOPICS, OWN_TOPIC
from radiofix.service.engine import NamedPosition
from radiofix.service.errors import Overloaded
from radiofix.service.mqtt import inbox, source
from radiofix.service.mqtt.home_assistant import HomeAssistant
from radiofix.service.mqtt.source import MqttSource
from tests.io.test_messages import BEACON, GATEWAY, NODE, OWN
from tests.service.mqtt.mosquitto import MOSQUITTO, Mosquitto, connected
from tests.service.process import Service, wait_for

IRK = "00112233445566778899aabbccddeeff"
ROW = {"time": 5.0, "x": 1.23, "y": 2.0, "floor": "0", "radius": None, "zone": "kitchen"}
needs_broker = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")


class FakeEngine:
    def __init__(self, *named, full=False):
        self.rows, self.named, self.full = [], list(named), full
        self.tracking_since, self.clock = 0.0, HostClock()

    def submit(self, rows):
        if self.full:
            raise Overloaded("full")
        self.rows += rows.rows()

    def named_positions(self):
        return self.named


@contextmanager
def listening(url, engine=None, *, wait=True):
    mqtt = MqttSource(url, engine or FakeEngine())
    mqtt.start()
    try:
        wait_for(lambda: not wait or mqtt.counts["connected"])
        yield mqtt
    finally:
        mqtt.stop()


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    with Mosquitto(tmp_path) as running:
        yield running


def send(client, topic, content, **options):
    client.publish(topic, json.dumps(content), **options).wait_for_publish(10)


@pytest.mark.parametrize(
    "url",
    [
        "http://u:secret@127.0.0.1",
        "mqtt://u:secret@",
        "mqtt://u:secret/x@127.0.0.1",
        "mqtt://:secret@127.0.0.1",
        "mqtt://127.0.0.1?password=secret",
        "mqtt://127.0.0.1?ca=ca.pem",
        "mqtts://127.0.0.1?ca=missing.pem",
        "mqtt://127.0.0.1?name=a/b",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as error:
        MqttSource(url, FakeEngine())
    assert "secret" not in str(error.value)


def test_entities_have_safe_distinct_ids_and_no_addresses():
    keys = ["a:b", "a/b", "é#+", "02:00:00:00:00:01", "tile:020000000002", f"irk:{IRK}"]
    named = [NamedPosition(key, key, ROW) for key in keys]
    named += [NamedPosition(f"02000000001{n}", "Keys", None) for n in range(2)]
    home = HomeAssistant("radiofix")
    sent = home.changes(named, settled=True)
    assert len(sent) == 5 * len(named) + 1
    assert all(re.fullmatch(r"[A-Za-z0-9_/-]+", topic) for topic in sent)
    assert not re.search(f"02.?00.?00|{IRK}", str(sent))
    assert home.changes(named, settled=True) == {}


def test_each_kind_of_payload_arrives(broker, caplog):
    engine = FakeEngine()
    with connected(broker.port) as client:
        send(client, OWN_TOPIC, OWN | {"device": "retained"}, qos=1, retain=True)
        with listening(broker.url, engine) as mqtt:
            for _ in range(3):
                client.publish(f"espresense/devices/irk:{IRK}/hall", f'{{"irk":"{IRK}"')
            send(client, OWN_TOPIC, [OWN, OWN | {"time": "1970-01-01T01:00:06+01:00"}])
            send(client, OWN_TOPIC, {"device": "007", "anchor": "hall", "rssi": -61})
            wait_for(lambda: len(engine.rows) == 3)
            send(client, NODE, {"id": "v3", "rssi": -62, "raw": 1.5})
            send(client, NODE, {"id": "v4", "rssi": -63.5, "rxAdj": 20})
            send(client, "espresense/devices/node:den/hall", {"id": "node:den", "rssi": -64.0})
            send(client, GATEWAY, {"id": "02:00:00:00:00:0A", "tempc": 20})
            send(client, GATEWAY, {"id": "02:00:00:00:00:0A", "rssi": -65})
            send(client, "my/house/hall/BTtoMQTT/undecoded", BEACON)
            wait_for(lambda: len(engine.rows) == 8)
    times, devices, anchors, levels = zip(*engine.rows, strict=True)
    beacon = "iBeacon:abababab-abab-abab-abab-abababababab-1-7"
    assert devices == ("tag", "tag", "007", "v3", "v4", "node:den", "02:00:00:00:00:0a", beacon)
    assert levels == (-60, -60, -61, -62, -63.5, -64, -65, -74)
    assert set(anchors) == {"hall"} and times[:2] == (5, 6) and min(times[2:]) > 1e9
    assert (mqtt.counts["malformed"], mqtt.counts["skipped"]) == (3, 2)
    assert caplog.text.count("Ignored") == 1 and IRK not in caplog.text


@needs_broker
def test_passwords(tmp_path, monkeypatch, caplog):
    with Mosquitto(tmp_path, login=("ana", "se/cret")) as broker:
        with listening(f"mqtt://ana:wrongcret@{broker.address}", wait=False):
            wait_for(lambda: "Check user and password" in caplog.text)
        with listening(f"mqtt://ana:se%2Fcret@{broker.address}"):
            monkeypatch.setenv("RADIOFIX_MQTT_PASSWORD", "se/cret")
        with listening(f"mqtt://ana@{broker.address}"):
            assert "cret" not in caplog.text


@needs_broker
@pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not installed")
# paho leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
def test_tls_is_verified(tmp_path, caplog):
    ca = f"?ca={tmp_path / 'ca.pem'}"
    with Mosquitto(tmp_path, tls=True) as broker:
        for wrong in (broker.address, f"localhost:{broker.port}{ca}"):
            caplog.clear()
            with listening(f"mqtts://{wrong}", wait=False):
                wait_for(lambda: "certificate verify failed" in caplog.text)
        with listening(f"mqtts://{broker.address}{ca}") as mqtt:
            assert mqtt.counts["connected"]


@needs_broker
def test_a_broker_that_starts_late_and_restarts_needs_no_help(tmp_path, caplog):
    broker, engine = Mosquitto(tmp_path), FakeEngine(NamedPosition("tag", "Tag", ROW))
    with listening(broker.url, engine, wait=False) as mqtt:
        wait_for(lambda: "Cannot reach" in caplog.text)
        for _ in range(2):
            with broker, connected(broker.port, "#") as client:
                wait_for(lambda: len(dict(client.heard)) == 6)
                send(client, OWN_TOPIC, OWN, qos=1)
                wait_for(lambda: engine.rows).clear()
            wait_for(lambda: not mqtt.counts["connected"])


def test_what_was_not_stored_is_not_acknowledged_and_comes_again(broker):
    with connected(broker.port) as client, listening(broker.url, FakeEngine(full=True)) as mqtt:
        for time in range(50):
            send(client, OWN_TOPIC, OWN | {"time": time}, qos=1)
        wait_for(lambda: mqtt.counts["refused"])
    with listening(broker.url, engine := FakeEngine()):
        wait_for(lambda: len(engine.rows) == 50)
    with listening(broker.url, engine), connected(broker.port) as client:
        send(client, OWN_TOPIC, OWN | {"time": 50}, qos=1)
        wait_for(lambda: len(engine.rows) > 50)
    assert [row[0] for row in engine.rows] == list(range(51))


@needs_broker
@pytest.mark.parametrize("queue", [1000, 40])
def test_what_a_broker_saved_up_is_not_stamped_as_new(tmp_path, queue):
    engine, untimed = FakeEngine(), {"device": "old", "anchor": "hall", "rssi": -61}
    settings = "queue_qos0_messages true", f"max_queued_messages {queue}"
    with Mosquitto(tmp_path, *settings) as broker, connected(broker.port) as client:
        with listening(broker.url):
            pass
        for time in range(40):
            send(client, OWN_TOPIC, [OWN | {"time": time}, untimed], qos=1)
            for qos in (0, 1):
                send(client, NODE, {"id": "old", "rssi": -62}, qos=qos)
        with listening(broker.url, engine):
            send(client, NODE, {"id": "new", "rssi": -62})
            send(client, OWN_TOPIC, untimed | {"device": "new"}, qos=1)
            wait_for(lambda: [row[1] for row in engine.rows].count("new") == 2)
    assert [row[:2] for row in engine.rows[:-2]] == [(time, "tag") for time in range(40)]


@needs_broker
def test_an_earlier_releases_session_gives_no_old_reports(tmp_path):
    with (
        Mosquitto(tmp_path, "queue_qos0_messages true") as broker,
        connected(broker.port) as client,
    ):
        with connected(broker.port, *NODE_TOPICS, OWN_TOPIC, session="radiofix"):
            pass
        send(client, NODE, {"id": "old", "rssi": -62})
        send(client, OWN_TOPIC, {"device": "old", "anchor": "hall", "rssi": -61}, qos=1)
        with listening(broker.url, engine := FakeEngine()) as mqtt:
            send(client, NODE, {"id": "new", "rssi": -62})
            wait_for(lambda: engine.rows)
    assert [row[1] for row in engine.rows] == ["new"] and mqtt.counts["messages"] == 3


@needs_broker
def test_a_broker_that_bars_the_echo_is_named_and_still_read(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(source, "_ECHO_WITHIN_S", 0.1)
    (tmp_path / "acl").write_text("topic espresense/#\ntopic write radiofix/#\n")
    with Mosquitto(tmp_path, "acl_file acl") as broker, connected(broker.port) as client:
        for _ in range(2):
            with listening(broker.url, engine := FakeEngine()):
                send(client, NODE, {"id": "new", "rssi": -62})
                wait_for(lambda: engine.rows)
    assert caplog.text.count("radiofix/echo") == 1


def test_overload_is_counted_and_holds_up_acknowledged_messages(broker, monkeypatch, caplog):
    monkeypatch.setattr(inbox, "MAX_WAITING", 10)
    engine = FakeEngine(full=True)
    with listening(broker.url, engine) as mqtt, connected(broker.port) as client:
        for qos in [0] * 25 + [1] * 5:
            send(client, OWN_TOPIC, OWN, qos=qos)
        wait_for(lambda: mqtt.counts["messages"] == 26)
        engine.full = False
        wait_for(lambda: len(engine.rows) == 15)
    assert mqtt.counts["dropped"] == 15 and "Dropping" in caplog.text


def test_discovery(broker, monkeypatch):
    engine, base = FakeEngine(NamedPosition("tag", "Keys", ROW)), "radiofix/devices/tag"
    config = "homeassistant/device_tracker/radiofix/tag/config"
    with connected(broker.port, "#") as client:

        def latest(topic):
            return dict(client.heard).get(topic)

        with listening(broker.url, engine):
            wait_for(lambda: latest("radiofix/status") == "online")
            tracker = json.loads(latest(config))
            room = json.loads(latest("homeassistant/sensor/radiofix/tag/config"))
            assert tracker["device"] == room["device"] and room["device"]["name"] == "Keys"
            assert latest(tracker["state_topic"]) == "home"
            assert latest(room["state_topic"]) == "kitchen"
            assert json.loads(latest(tracker["json_attributes_topic"]))["x"] == 1.2
            client.heard.clear()
            engine.named = [NamedPosition("tag", "Keys", None)]
            client.publish("homeassistant/status", "online")
            wait_for(lambda: latest(config) and latest("radiofix/status"))
            assert latest(f"{base}/state") is None  # It has not listened for long enough to say.
            monkeypatch.setattr(source, "AWAY_AFTER_S", 0)
            wait_for(lambda: latest(f"{base}/state") == "not_home")
        wait_for(lambda: latest("radiofix/status") == "offline")
        with listening(broker.url, FakeEngine()):
            wait_for(lambda: latest(config) == latest(f"{base}/position") == "")


def test_a_new_tracker_does_not_make_a_device_leave(broker, monkeypatch):
    monkeypatch.setattr(source, "AWAY_AFTER_S", 0)
    engine, state = FakeEngine(NamedPosition("tag", "Keys", ROW)), "radiofix/devices/tag/state"
    with connected(broker.port, "#") as client, listening(broker.url, engine):
        wait_for(lambda: (state, "home") in client.heard)
        engine.tracking_since = math.inf
        engine.named = [NamedPosition("tag", "Keys", None), NamedPosition("cat", "Cat", ROW)]
        wait_for(lambda: ("radiofix/devices/cat/state", "home") in client.heard)
        assert (state, "not_home") not in client.heard


def test_the_service_tracks_from_mqtt_and_keeps_keys_secret(broker, tmp_path):
    nodes = {"hall": (0, 0), "den": (6, 0), "loft": (3, 5)}
    site, data, named, other = tmp_path / "site.toml", tmp_path / "data", IRK, IRK[::-1]
    anchors = [f'[[anchors]]\nid = "{n}"\nx = {x}\ny = {y}\n' for n, (x, y) in nodes.items()]
    site.write_text("".join(anchors) + f'[[devices]]\nid = "irk:{named}"\nname = "Ana"\n')
    with (
        connected(broker.port, "radiofix/#", "homeassistant/#") as client,
        Service(site, data, "--mqtt", broker.url) as service,
    ):
        wait_for(lambda: ("radiofix/status", "online") in client.heard)

        def reported_until_home():
            for key in (named, other):
                for node in nodes:
                    report = {"id": f"irk:{key}", "irk": key, "rssi": -62.5, "rxAdj": 0}
                    send(client, f"espresense/devices/irk:{key}/{node}", report)
            return any(text == "home" for _, text in client.heard)

        wait_for(reported_until_home)
        assert not any(text == "not_home" for _, text in client.heard)
        shown = [service.http.get(p).text for p in ("/v1/readings", "/v1/positions", "/metrics")]
        assert shown[0].count("-62.5") >= 6
        assert len({topic for topic, _ in client.heard if topic.endswith("/config")}) == 2
        service.process.kill()
        wait_for(lambda: ("radiofix/status", "offline") in client.heard)  # The last will.
        shown += [str(client.heard), service.log]
    shown += [file.read_bytes().decode("latin-1") for file in data.rglob("*") if file.is_file()]
    assert not any(key in text for key in (named, other) for text in shown)
