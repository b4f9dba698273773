"""The site's named devices as Home Assistant entities, by MQTT discovery."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from radiofix.service.engine import NamedPosition

STATUS_TOPIC = "homeassistant/status"
# A key, or anything with a hardware address in it.
_PRIVATE = re.compile(r"irk:|(?:[0-9a-f]{2}[:.-]?){6}", re.IGNORECASE)


class HomeAssistant:
    """Work out which retained messages the broker lacks. `name` tells services apart."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.availability_topic = f"{name}/status"
        self.announced_topics = self._config_topic("device_tracker", "+")
        self._sent: dict[str, str] = {}
        self._announced: set[str] = set()

    def resend(self) -> None:
        self._sent.clear()

    def found(self, topic: str) -> None:
        """Note an announcement left on the broker, whose device may since have left the site."""
        self._announced.add(topic.split("/")[-2])

    def changes(self, positions: Iterable[NamedPosition], *, settled: bool) -> dict[str, str]:
        """Return payloads by topic. An empty one removes what was there.

        Until the service has `settled`, a device with no position may only not be heard yet.
        """
        devices = {object_id: (label, row) for object_id, label, row in _identified(positions)}
        wanted: dict[str, str] = {}
        for object_id, (label, row) in devices.items():
            wanted |= self._entities(object_id, label)
            if row or settled:
                wanted |= self._states(object_id, row)
        wanted[self.availability_topic] = "online"
        changed = {topic: text for topic, text in wanted.items() if self._sent.get(topic) != text}
        for gone in self._announced - devices.keys():
            changed |= dict.fromkeys(self._entities(gone, "") | self._states(gone, None), "")
        self._sent, self._announced = wanted, set(devices)
        return changed

    def _config_topic(self, component: str, object_id: str) -> str:
        return f"homeassistant/{component}/{self._name}/{object_id}/config"

    def _base_topic(self, object_id: str) -> str:
        return f"{self._name}/devices/{object_id}"

    def _entities(self, object_id: str, label: str) -> dict[str, str]:
        base, unique = self._base_topic(object_id), f"{self._name}_{object_id}"
        shared = {
            "availability_topic": self.availability_topic,
            "device": {"identifiers": [unique], "name": label},
            "origin": {"name": "radiofix"},
        }
        tracker = {
            "name": None,
            "unique_id": f"{unique}_tracker",
            "state_topic": f"{base}/state",
            "json_attributes_topic": f"{base}/position",
            "source_type": "bluetooth_le",
        }
        room = {"name": "Room", "unique_id": f"{unique}_room", "state_topic": f"{base}/room"}
        return {
            self._config_topic("device_tracker", object_id): json.dumps(tracker | shared),
            self._config_topic("sensor", object_id): json.dumps(room | shared),
        }

    def _states(self, object_id: str, row: dict[str, Any] | None) -> dict[str, str]:
        base, state = self._base_topic(object_id), "not_home" if row is None else "home"
        return {
            f"{base}/state": state,
            f"{base}/room": (row or {}).get("zone") or state,
            f"{base}/position": json.dumps(_attributes(row) if row else {}),
        }


def _attributes(row: dict[str, Any]) -> dict[str, Any]:
    """Home Assistant records every change, so leave out the time and the centimetres."""
    lengths = {k: None if row[k] is None else round(row[k], 1) for k in ("x", "y", "radius")}
    return lengths | {"floor": row["floor"]}


def _identified(
    positions: Iterable[NamedPosition],
) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    """Yield each device's id in topics, its label and its row, with nothing private in them."""
    taken = set()
    for number, (key, name, row) in enumerate(positions, start=1):
        label = _public(name) or _public(key) or f"Device {number}"
        object_id = _safe(_public(key) or label)
        while object_id in taken:
            object_id += f"_{number}"
        taken.add(object_id)
        yield object_id, label, row


def _public(text: str | None) -> str | None:
    return None if text is None or _PRIVATE.search(text) else text


def _safe(text: str) -> str:
    """Keep to the characters that discovery allows, and keep different texts different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:48]
    return plain if plain == text else f"{plain}_{hashlib.sha256(text.encode()).hexdigest()[:6]}"
