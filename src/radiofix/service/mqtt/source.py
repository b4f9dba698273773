"""The service's link to an MQTT broker: readings in, Home Assistant entities out."""

import secrets
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from radiofix.data.presence import AWAY_AFTER_S
from radiofix.errors import log
from radiofix.io.messages import NODE_TOPICS, OWN_TOPIC, Decoder, Malformed, Reading
from radiofix.service.engine import Engine
from radiofix.service.errors import TryAgain
from radiofix.service.mqtt.broker import Broker
from radiofix.service.mqtt.home_assistant import STATUS_TOPIC, HomeAssistant
from radiofix.service.mqtt.inbox import Delivery, Inbox

_BATCH_S = 0.1
_ANNOUNCE_S = 1.0
_QUIET_S = 60.0
_ECHO_WITHIN_S = 20.0
_COUNTS = ("connected", "messages", "readings", "skipped", "malformed", "refused", "dropped")


class MqttSource:
    """The clients' threads decode messages; another thread stores them and publishes.

    A broker may save up any message of a lasting session, and does not say which. So nodes, which
    send no time, are heard in a session that ends with its connection. And on resuming the lasting
    one, the service sends itself an echo: what comes ahead of that may be old.
    """

    name = "MQTT"

    def __init__(self, url: str, engine: Engine) -> None:
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._broker = broker = Broker(url)
        self._engine = engine
        self._decoder, self._inbox = Decoder(), Inbox()
        self._home = HomeAssistant(broker.name)
        self._home_news: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._connection, self._connected_at = 0, 0.0
        self._echo_topic, self._echo_due = f"{broker.name}/echo", 0.0
        self._echo: bytes | None = None  # while it is awaited
        self._listening: set[Client] = set()
        self._quiet_until: dict[str, float] = {}
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._work, name="mqtt", daemon=True)
        # In a lasting session, the broker sends again what was not acknowledged.
        self._client = self._new_client(broker.name, lasting=True)
        self._client.will_set(self._home.availability_topic, "offline", qos=1, retain=True)
        self._live = self._new_client(f"{broker.name}-live", lasting=False)

    def start(self) -> None:
        """Return at once, and keep trying to connect."""
        for client in (self._client, self._live):
            client.connect_async(self._broker.host, self._broker.port, keepalive=30)
            client.loop_start()
        self._worker.start()

    def stop(self) -> None:
        """Store what has arrived, and leave."""
        self._inbox.close()
        self._stopping.set()
        if self._worker.is_alive():
            self._worker.join()
        self._client.publish(self._home.availability_topic, "offline", retain=True)
        for client in (self._client, self._live):
            client.disconnect()
        for client in (self._client, self._live):
            client.loop_stop()

    def is_alive(self) -> bool:
        return self._worker.is_alive()

    def _new_client(self, name: str, *, lasting: bool) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2, name, clean_session=not lasting, manual_ack=True
        )
        client.username_pw_set(*self._broker.login)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail, client.on_subscribe = self._on_connect_fail, self._on_subscribe
        client.on_message = self._on_message
        return client

    def _on_connect(
        self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any
    ) -> None:
        if reason.is_failure:
            self._warn("login", f"Refused by {self._broker}: {reason}. Check user and password.")
            return
        live = [*NODE_TOPICS, STATUS_TOPIC, self._home.announced_topics]
        self._home_news.put(self._home.resend)
        if client is self._live:
            client.subscribe([(topic, 0) for topic in live])
            return
        self._echo_due = time.monotonic() + _ECHO_WITHIN_S
        self._echo = secrets.token_hex(8).encode() if flags.session_present else None
        client.unsubscribe(live)  # The broker may still have an earlier release's session.
        client.subscribe([(OWN_TOPIC, 1), (self._echo_topic, 1)])
        self._await_echo()

    def _on_subscribe(
        self, client: Client, _: Any, __: Any, reasons: list[ReasonCode], ___: Any
    ) -> None:
        if any(reason.is_failure for reason in reasons):
            self._warn("topics", f"Some topics are barred by {self._broker}. Check its ACL.")
        if client is self._live or not self._echo:
            self._now_listening(client)

    def _await_echo(self) -> None:
        """Send it, again and again, since a broker drops it while its queue is full."""
        if not ((echo := self._echo) and self._client.is_connected()):
            return
        if time.monotonic() < self._echo_due:
            self._client.publish(self._echo_topic, echo, qos=1)
        else:
            self._warn("echo", f"Nothing came back on {self._echo_topic}. Allow it in the ACL.")
            self._caught_up()

    def _caught_up(self) -> None:
        self._echo = None
        self._now_listening(self._client)

    def _now_listening(self, client: Client) -> None:
        self._listening.add(client)
        if len(self._listening) == 2:
            self._connected_at, self.counts["connected"] = time.monotonic(), 1
            log.info("Connected to %s.", self._broker)

    def _on_connect_fail(self, *_: Any) -> None:
        # The client passes no cause, but calls this while it handles the exception.
        self._warn("connect", f"Cannot reach {self._broker}: {sys.exception()}. Still trying.")

    def _on_disconnect(self, client: Client, *_: Any) -> None:
        self._connection += client is self._client
        self._listening.discard(client)
        self.counts["connected"] = 0
        if not self._stopping.is_set():
            self._warn("lost", f"Cut off from {self._broker}. Still trying.")

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        readings: list[Reading] = []
        topic = message.topic
        if topic == self._echo_topic:
            if message.payload == self._echo:
                self._caught_up()
        elif not topic.startswith("homeassistant/"):
            is_new = client is self._live or (topic == OWN_TOPIC and not self._echo)
            readings = self._decoded(topic, message, self._engine.clock.now() if is_new else None)
        elif topic == STATUS_TOPIC and message.payload == b"online":
            self._home_news.put(self._home.resend)
        elif message.retain and topic_matches_sub(self._home.announced_topics, topic):
            self._home_news.put(partial(self._home.found, topic))
        # Even a bad message waits its turn, since acknowledgements must keep their order.
        ack = partial(self._acknowledge, self._connection, message.mid) if message.qos else None
        if (readings or ack) and not self._inbox.put(Delivery(readings, ack)) and not ack:
            self.counts["dropped"] += len(readings)
            self._warn("dropped", f"Dropping MQTT readings: {self.counts['dropped']:,} so far.")

    def _decoded(self, topic: str, message: MQTTMessage, sent: float | None) -> list[Reading]:
        self.counts["messages"] += 1
        try:
            stale = message.retain or not message.payload
            readings = [] if stale else self._decoder.readings(topic, message.payload, sent)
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
                self._echo_due = time.monotonic() + _ECHO_WITHIN_S  # It waits behind these.
                self._stopping.wait(_BATCH_S)
            if time.monotonic() >= announce_at:
                announce_at = time.monotonic() + _ANNOUNCE_S
                self._await_echo()
                if self.counts["connected"]:
                    self._announce()
        while self._inbox.waiting and self._stored():
            pass
        if self._inbox.waiting:
            log.warning("Stopped with %d MQTT readings not stored.", self._inbox.waiting)

    def _stored(self) -> bool:
        try:
            self.counts["readings"] += self._inbox.store(self._engine.submit)
        except TryAgain as problem:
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
