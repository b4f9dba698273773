"""The service's link to an MQTT broker: readings in, Home Assistant entities out."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from radiofix.core.errors import log
from radiofix.core.presence import AWAY_AFTER_S
from radiofix.formats.messages import NODE_TOPICS, OWN_TOPIC, Decoder, Malformed, Reading
from radiofix.service.engine import Engine
from radiofix.service.errors import Overloaded, StoreFailed
from radiofix.service.home_assistant import STATUS_TOPIC, HomeAssistant
from radiofix.service.mqtt_inbox import Delivery, Inbox
from radiofix.service.mqtt_url import broker_at

_BATCH_S = 0.1
_ANNOUNCE_S = 1.0
_QUIET_S = 60.0
_COUNTS = ("connected", "messages", "readings", "skipped", "malformed", "refused", "dropped")


class Bridge:
    """The client's thread decodes messages; a second thread stores them and publishes."""

    def __init__(self, url: str, engine: Engine) -> None:
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._broker = broker = broker_at(url)
        self._engine = engine
        self._decoder, self._inbox = Decoder(), Inbox()
        self._home = HomeAssistant(broker.name)
        self._home_news: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._connection, self._connected_at = 0, 0.0
        self._quiet_until: dict[str, float] = {}
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._work, name="mqtt", daemon=True)
        # In a lasting session, the broker sends again what was not acknowledged.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, broker.name, clean_session=False, manual_ack=True
        )
        client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(self._home.availability_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail, client.on_subscribe = self._on_connect_fail, self._on_subscribe
        client.on_message = self._on_message

    def start(self) -> None:
        """Return at once, and keep trying to connect."""
        self._client.connect_async(self._broker.host, self._broker.port, keepalive=30)
        self._client.loop_start()
        self._worker.start()

    def stop(self) -> None:
        """Store what has arrived, and leave. Call this before stopping the engine."""
        self._inbox.close()
        self._stopping.set()
        if self._worker.is_alive():
            self._worker.join()
        self._client.publish(self._home.availability_topic, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def healthy(self) -> bool:
        return self._worker.is_alive()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._warn("login", f"Refused by {self._broker}: {reason}. Check user and password.")
            return
        # Nodes send no time, so at QoS 0 the broker saves up nothing to be stamped as new.
        live = (*NODE_TOPICS, STATUS_TOPIC, self._home.announced_topics)
        client.subscribe([(OWN_TOPIC, 1), *((topic, 0) for topic in live)])
        self._home_news.put(self._home.resend)

    def _on_subscribe(self, _: Any, __: Any, ___: Any, reasons: list[ReasonCode], *_p: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            self._warn("topics", f"Some topics are barred by {self._broker}. Check its ACL.")
        self._connected_at = time.monotonic()
        self.counts["connected"] = 1
        log.info("Connected to %s.", self._broker)

    def _on_connect_fail(self, *_: Any) -> None:
        # The client passes no cause, but calls this while it handles the exception.
        self._warn("connect", f"Cannot reach {self._broker}: {sys.exception()}. Still trying.")

    def _on_disconnect(self, *_: Any) -> None:
        self._connection += 1
        self.counts["connected"] = 0
        if not self._stopping.is_set():
            self._warn("lost", f"Cut off from {self._broker}. Still trying.")

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        readings: list[Reading] = []
        topic = message.topic
        if not topic.startswith("homeassistant/"):
            readings = self._decoded(topic, message)
        elif topic == STATUS_TOPIC and message.payload == b"online":
            self._home_news.put(self._home.resend)
        elif message.retain and topic_matches_sub(self._home.announced_topics, topic):
            self._home_news.put(partial(self._home.found, topic))
        # Even a bad message waits its turn, since acknowledgements must keep their order.
        ack = partial(self._acknowledge, self._connection, message.mid) if message.qos else None
        if (readings or ack) and not self._inbox.put(Delivery(readings, ack)) and not ack:
            self.counts["dropped"] += len(readings)
            self._warn("dropped", f"Dropping MQTT readings: {self.counts['dropped']:,} so far.")

    def _decoded(self, topic: str, message: MQTTMessage) -> list[Reading]:
        self.counts["messages"] += 1
        try:
            stale = message.retain or not message.payload
            readings = [] if stale else self._decoder.readings(topic, message.payload, time.time())
        except Malformed as problem:
            self.counts["malformed"] += 1
            total = self.counts["malformed"]
            self._warn("malformed", f"Ignored an MQTT message ({total:,} so far): {problem}.")
            return []
        self.counts["skipped"] += not readings
        return readings

    def _acknowledge(self, connection: int, message_id: int) -> None:
        if connection == self._connection:  # On a later one, the id may mean another message.
            self._client.ack(message_id, 1)

    def _work(self) -> None:
        announce_at = 0.0
        while not self._stopping.is_set():
            self._inbox.gather(_BATCH_S)
            if not self._stored():
                self._stopping.wait(_BATCH_S)
            if self.counts["connected"] and time.monotonic() >= announce_at:
                announce_at = time.monotonic() + _ANNOUNCE_S
                self._announce()
        while self._inbox.waiting and self._stored():
            pass
        if self._inbox.waiting:
            log.warning("Stopped with %d MQTT readings not stored.", self._inbox.waiting)

    def _stored(self) -> bool:
        try:
            self.counts["readings"] += self._inbox.store(self._engine.submit)
        except (Overloaded, StoreFailed) as problem:
            self.counts["refused"] += 1
            self._warn("refused", f"MQTT readings are waiting to be stored: {problem}")
            return False
        return True

    def _announce(self) -> None:
        while not self._home_news.empty():
            self._home_news.get()()
        positions = self._engine.named_positions()
        listened_s = time.monotonic() - max(self._connected_at, self._engine.tracking_since)
        changes = self._home.changes(positions, settled=listened_s > AWAY_AFTER_S)
        for topic, payload in changes.items():
            self._client.publish(topic, payload, retain=True)

    def _warn(self, kind: str, text: str) -> None:
        """Log each kind of trouble once a minute at most."""
        if (now := time.monotonic()) >= self._quiet_until.get(kind, 0.0):
            self._quiet_until[kind] = now + _QUIET_S
            log.warning("%s", text)
