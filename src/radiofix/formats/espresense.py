"""An ESPresense-companion `config.yaml` as a site."""

import re
from collections import Counter
from typing import Any

from radiofix.core.errors import InputError
from radiofix.formats.containers import MAX_NESTING


def site_fields(text: str, name: str) -> dict[str, Any]:
    """Floors become floors, rooms zones, and nodes anchors. Nothing of `mqtt` is taken."""
    config = _parsed(text, name)
    try:
        return _converted(config)
    except KeyError as error:
        problem = f"a floor, room or node has no {error}"
    except (AttributeError, IndexError, TypeError, ValueError):
        problem = "floors need bounds [[x, y, z], [x, y, z]], and nodes a point [x, y, z]"
    raise InputError(f"{name} is not an ESPresense-companion config: {problem}.")


def _parsed(text: str, name: str) -> Any:
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                event, yaml.CollectionEndEvent
            )
            if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
                raise InputError(f"{name} uses aliases, or is nested more than {MAX_NESTING} deep.")
        return yaml.load(text, yaml.BaseLoader)  # Every value stays text, so 007 keeps its zeros.
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def _converted(config: Any) -> dict[str, Any]:
    floors, zones, heights = [], [], {}
    for floor in config["floors"]:
        (left, bottom, low), (right, top, high) = (map(float, corner) for corner in floor["bounds"])
        heights[floor_id := _id(floor)] = (min(low, high), max(low, high))
        outline = [(left, bottom), (right, bottom), (right, top), (left, top)]
        floors.append({"id": floor_id, "elevation": min(low, high), "outline": outline})
        for room in floor.get("rooms") or []:
            zones.append(
                {"id": _id(room), "floor": floor_id, "outline": [p[:2] for p in room["points"]]}
            )
    repeated = Counter(zone["id"] for zone in zones)
    for zone in zones:
        if repeated[zone["id"]] > 1:
            zone["id"] = f"{zone['floor']}_{zone['id']}"
    anchors = [
        _anchor(node, heights)
        for node in config.get("nodes") or []
        if "false" not in (node.get("enabled", "").lower(), node.get("stationary", "").lower())
    ]
    # A wildcard names no one device, and an irk: id is a secret key.
    devices = [
        {"id": device["id"], "name": device.get("name")}
        for device in config.get("devices") or []
        if "id" in device and "*" not in device["id"] and not device["id"].startswith("irk:")
    ]
    # `rotation` is the bearing of +y, and `north` is north's angle from +y.
    north = -float((config.get("gps") or {}).get("rotation") or 0) % 360
    floors.sort(key=lambda floor: heights[str(floor["id"])])
    return {
        "north": north,
        "floors": floors,
        "anchors": anchors,
        "zones": zones,
        "devices": devices,
    }


def _anchor(node: Any, heights: dict[str, tuple[float, float]]) -> dict[str, Any]:
    """A node's z is absolute, and it may list several floors: it hangs on the one around it."""
    x, y, z = map(float, node["point"])
    own = [floor for floor in node.get("floors") or [] if floor in heights] or list(heights)
    floor = min(own, key=lambda f: (max(heights[f][0] - z, z - heights[f][1], 0), -heights[f][0]))
    return {"id": _id(node), "x": x, "y": y, "z": round(z - heights[floor][0], 6), "floor": floor}


def _id(part: Any) -> str:
    return str(part.get("id") or re.sub(r"[^a-z0-9_]+", "_", part["name"].lower()).strip("_"))
