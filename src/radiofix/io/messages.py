"""MQTT messages as readings: our own JSON, ESPresense, OpenMQTTGateway and Theengs."""

import json
from collections import OrderedDict
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from radiofix.data.readings import WEAKEST_DBM, is_possible_rssi, is_possible_time
from radiofix.errors import InputError

OWN_TOPIC = "radiofix/readings"
NODE_TOPICS = ("espresense/devices/+/+", "+/+/BTtoMQTT/+", "+/+/+/BTtoMQTT/+")
MAX_BYTES = 1 << 20
MAX_DEPTH = 8
MAX_ID_LENGTH = 200
MAX_LINKS = 50_000


class Malformed(InputError):
    """The text never quotes the message, whose topic and payload may hold keys and addresses."""


class Reading(NamedTuple):
    time: float
    device: str
    anchor: str
    rssi: float


class Thinner:
    """Pass a link's report if the last one passed is `window_s` old, or `change_db` away."""

    def __init__(self, *, window_s: float, change_db: float) -> None:
        self._window_s, self._change_db = window_s, change_db
        self._passed: OrderedDict[tuple[str, str], Reading] = OrderedDict()  # Oldest first.

    def thinned(self, reading: Reading) -> list[Reading]:
        passed = self._passed
        while passed and (
            len(passed) >= MAX_LINKS
            or abs(reading.time - next(iter(passed.values())).time) >= self._window_s
        ):
            passed.popitem(last=False)
        link = reading.device, reading.anchor
        if link in passed and abs(reading.rssi - passed[link].rssi) < self._change_db:
            return []
        passed[link] = reading
        passed.move_to_end(link)
        return [reading]


class Decoder:
    """Turn messages into readings. It remembers only each link's last report."""

    def __init__(self) -> None:
        # ESPresense v4 sends a 15 s mean about every 5 s; the third may come a little early.
        self._means = Thinner(window_s=14.0, change_db=3.0)
        # Theengs repeats an advertisement for each of its service-data entries.
        self._repeats = Thinner(window_s=0.1, change_db=0.5)

    def readings(
        self, topic: str, payload: bytes | bytearray, arrival: float | None
    ) -> list[Reading]:
        """Return a message's readings, which may be none, or raise `Malformed`.

        `arrival` is None for a message that may have waited: only its own times count then.
        """
        content = _parsed(payload)
        if topic == OWN_TOPIC:
            items = content if isinstance(content, list) else [content]
            return [reading for item in items if (reading := _own(_object(item), arrival))]
        fields = _object(content)
        if fields.get("rssi") is None or arrival is None:  # No level: a sensor's values or a notice
            return []
        match topic.split("/"):
            case ["espresense", "devices", device, node]:
                reading = _reading(arrival, fields.get("id", device), node, fields["rssi"])
                return self._means.thinned(reading) if _is_mean(fields) else [reading]
            case [*_, gateway, "BTtoMQTT", _]:
                reading = _reading(arrival, _advertiser(fields), gateway, fields["rssi"])
                return self._repeats.thinned(reading)
        raise Malformed("its topic is not one for readings")


def _parsed(payload: bytes | bytearray) -> Any:
    if len(payload) > MAX_BYTES:
        raise Malformed(f"it is over {MAX_BYTES >> 20} MiB")
    try:
        content = json.loads(payload)
    except (ValueError, RecursionError):
        raise Malformed("it is not JSON") from None
    if _deeper(content, MAX_DEPTH):
        raise Malformed(f"it is nested more than {MAX_DEPTH} deep")
    return content


def _deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inside = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper(x, depth - 1) for x in inside if type(x) in (dict, list))


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Malformed("a reading must be a JSON object")
    return value


def _own(fields: dict[str, Any], arrival: float | None) -> Reading | None:
    time = arrival if fields.get("time") is None else _seconds(fields["time"])
    if time is None:
        return None
    return _reading(time, fields.get("device"), fields.get("anchor"), fields.get("rssi"))


def _seconds(time: Any) -> float:
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
            time = moment.timestamp() if moment.tzinfo else None
        except ValueError:
            time = None
    if type(time) not in (int, float) or time < 0 or not is_possible_time(time):
        raise Malformed("time must be epoch seconds, or ISO 8601 with an offset")
    return float(time)


def _reading(time: float, device: Any, anchor: Any, rssi: Any) -> Reading:
    if type(rssi) not in (int, float) or not is_possible_rssi(rssi):
        raise Malformed(f"rssi must be a negative number of dBm, {WEAKEST_DBM:g} or more")
    return Reading(time, _id(device, "device"), _id(anchor, "anchor"), float(rssi))


def _id(value: Any, kind: str) -> str:
    text = str(value).strip() if type(value) in (str, int) else ""
    if not (0 < len(text) <= MAX_ID_LENGTH and text.isprintable()):
        raise Malformed(f"the {kind} must be text of 1 to {MAX_ID_LENGTH} printable characters")
    return text


def _is_mean(fields: dict[str, Any]) -> bool:
    """ESPresense v3 sends its last packet, as a whole number and without these keys."""
    return isinstance(fields["rssi"], float) or bool({"rxAdj", "rssiVar", "rawRssi"} & set(fields))


def _advertiser(fields: dict[str, Any]) -> Any:
    """An iBeacon's identity outlasts its address. It is spelt as ESPresense spells it."""
    try:
        uuid = UUID(str(fields["uuid"]))
        return f"iBeacon:{uuid}-{fields['major']:d}-{fields['minor']:d}"
    except (KeyError, ValueError, TypeError):
        address = fields.get("id")
        return address.lower() if isinstance(address, str) else None
