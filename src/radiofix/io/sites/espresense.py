"""An ESPresense-companion `config.yaml` as a site.

Floors become floors, rooms zones, and nodes anchors. Nothing of `mqtt` is taken.
"""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.data.ids import id_key
from radiofix.errors import InputError, log, suggestion
from radiofix.io.tables.readers import MAX_NESTING
from radiofix.site.layout import STOREY_M, polygon

Fields = dict[str, Any]
_TAKEN = ("floors", "nodes", "devices", "gps")
_KEYS = {
    "floors": ("id", "name", "bounds", "rooms"),
    "rooms": ("id", "name", "points", "color"),
    "nodes": ("id", "name", "point", "floors", "enabled", "stationary"),
    "devices": ("id", "name"),
}
_NO = ("false", "no", "n", "off", "0")
_OUTDOORS = ("outside", "outdoor", "outdoors", "garden", "yard")
_NEAR_M = 1.0  # A gap between rooms that is a wall, or a height that is a floor's.
_AROUND_NODES_M = 2.0
MAX_VALUES = 200_000
# YAML allows these tabs, but PyYAML does not.
_INNER_TABS = re.compile(r"(?<=\S)[ \t]*\t|^[ \t]+(?=#|\r?$)", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(slots=True, kw_only=True)
class _Floor:
    id: str
    names: set[str]  # by which a node may call it
    box: BaseGeometry | None
    low: float
    high: float
    rooms: list[Fields]
    nodes: list[Fields] = field(default_factory=list)

    @property
    def elevation(self) -> float:
        """Bounds that start below the ground and reach well above it only leave a margin."""
        return 0.0 if self.low < 0 and self.high >= 2 * _NEAR_M else self.low


def site_fields(text: str, name: str) -> Fields:
    config = _parse_yaml(text, name)
    if not isinstance(config, dict) or not {"floors", "nodes"} & {*map(str.lower, config)}:
        raise InputError(f"{name} is not an ESPresense-companion config: no floors and no nodes.")
    return _Conversion(name).site({key.lower(): value for key, value in config.items()})


class _Conversion:
    def __init__(self, name: str) -> None:
        self._name = name

    def site(self, config: Fields) -> Fields:
        floors: list[_Floor] = []
        for entry in self._entries(config, "floors"):
            floors.append(self._floor(entry, floors[-1].elevation + STOREY_M if floors else 0.0))
        floors = self._indoors(floors)
        nodes = (self._anchor(entry, floors) for entry in self._entries(config, "nodes"))
        anchors = [anchor for anchor in nodes if anchor]
        described = []
        for floor in sorted(floors, key=lambda floor: floor.elevation):
            if outline := _outline(floor):
                described.append({"id": floor.id, "elevation": floor.elevation, "outline": outline})
            else:
                self._say(f"left out floor {floor.id!r}, which has no 'bounds', rooms or nodes.")
        if not (described or anchors):
            raise InputError(f"{self._name} gives no 'bounds', room's points or node's point.")
        devices = self._devices(self._entries(config, "devices"))
        if others := [key for key in config if key not in _TAKEN]:
            self._say(f"left out the companion's own settings: {', '.join(others)}.")
        gps = config.get("gps")
        rotation = gps.get("rotation", "0") if isinstance(gps, dict) else "0"
        return {
            # `rotation` is the bearing of +y, and `north` is north's angle from +y.
            "north": -self._numbers([rotation], "gps: rotation", 1)[0] % 360,
            "floors": described,
            "anchors": anchors,
            "zones": _zones(floors),
            "devices": devices,
        }

    def _say(self, text: str) -> None:
        log.warning(f"{self._name}: {text}")

    def _entries(self, parent: Fields, key: str) -> list[Fields]:
        listed = parent.get(key, [])
        listed = [each for each in (listed if isinstance(listed, list) else [listed]) if each]
        entries = []
        for number, each in enumerate(listed, start=1):
            entry = {k.lower(): v for k, v in each.items()} if isinstance(each, dict) else {}
            if not all(isinstance(entry.get(k, ""), str) for k in ("id", "name")) or not (
                entry.get("id", "").strip() or entry.get("name", "").strip()
            ):
                raise InputError(f"{self._name}: entry {number} of {key} needs an id or a name.")
            for unknown in sorted(entry.keys() - {*_KEYS[key]}):
                hint = suggestion(unknown, _KEYS[key])
                self._say(f"left out {unknown!r} in entry {number} of {key}.{hint}")
            entries.append(entry)
        return entries

    def _numbers(self, cells: Any, what: str, *counts: int) -> list[float]:
        try:
            numbers = [float(cell) for cell in cells] if isinstance(cells, list) else []
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
            wanted = "a number" if counts == (1,) else "[x, y] or [x, y, z] in metres"
            raise InputError(
                f"{self._name}, {what} must be {wanted}, with a point for decimals; "
                f"found {str(cells)[:60]}."
            )
        return numbers

    def _points(self, listed: Any, what: str) -> list[list[float]]:
        cells = listed if isinstance(listed, list) else [listed]
        return [self._numbers(point, f"{what}: a corner", 2, 3) for point in cells]

    def _floor(self, entry: Fields, usual_low: float) -> _Floor:
        corners = self._points(entry.get("bounds", []), f"floor {_id(entry)!r}, bounds")
        box = shapely.MultiPoint([corner[:2] for corner in corners]).envelope
        heights = [corner[2] for corner in corners if corner[2:]]
        heights = heights if len(heights) > 1 else [usual_low, usual_low + STOREY_M]
        rooms = []
        for room in self._entries(entry, "rooms"):
            points = [p[:2] for p in self._points(room.get("points", []), f"room {_id(room)!r}")]
            if shapely.MultiPoint(points).convex_hull.area:
                rooms.append({"id": _id(room), "outline": points})
            else:
                self._say(f"left out room {_id(room)!r}, whose points enclose no area.")
        return _Floor(
            id=_id(entry),
            names={_snake(entry[key]) for key in ("id", "name") if key in entry},
            box=box if box.area else None,
            low=min(heights),
            high=max(heights),
            rooms=rooms,
        )

    def _indoors(self, floors: list[_Floor]) -> list[_Floor]:
        """The companion has a floor for all that is around the house. A site has an outside."""
        indoors = [floor for floor in floors if not any(_surrounds(floor, f) for f in floors)]
        for floor in floors:
            if floor not in indoors:
                ground = min(indoors, key=lambda each: abs(each.elevation))
                ground.rooms += floor.rooms
                ground.names |= floor.names
                rooms = f" Its rooms are on floor {ground.id!r}." if floor.rooms else ""
                self._say(f"left out floor {floor.id!r}, which surrounds the house.{rooms}")
        return indoors

    def _anchor(self, node: Fields, floors: list[_Floor]) -> Fields | None:
        """A node's z is absolute, and it may list several floors: it hangs on the one around it."""
        label = f"node {node.get('name') or node['id']!r}"
        lacks = [key for key in ("enabled", "stationary") if str(node.get(key)).lower() in _NO]
        if lacks or not node.get("point"):
            self._say(
                f"left out {label}, which {f'is not {lacks[0]}' if lacks else 'has no point'}."
            )
            return None
        x, y, *height = self._numbers(node["point"], f"{label}: its point", 2, 3)
        anchor = {"id": self._topic(node, label), "x": x, "y": y, "z": next(iter(height), None)}
        if not floors:
            return anchor
        own = self._floors_of(node, label, floors)
        z = height[0] if height else own[0].elevation + _NEAR_M
        floor = min(own, key=lambda f: (max(f.elevation - z, z - f.high, 0), -f.elevation))
        is_relative = 0 <= z <= floor.high - floor.elevation and not (
            floor.elevation - _NEAR_M / 2 < z < floor.high + _NEAR_M / 2
        )
        if is_relative:
            self._say(f"took z = {z:g} of {label} as its height above floor {floor.id!r}.")
        elif height:
            anchor["z"] = round(z - floor.elevation, 6)
        floor.nodes.append(anchor)
        return anchor | {"floor": floor.id}

    def _floors_of(self, node: Fields, label: str, floors: list[_Floor]) -> list[_Floor]:
        named, own = node.get("floors", []), []
        for name in map(str, named if isinstance(named, list) else [named]):
            if not (found := [floor for floor in floors if _snake(name) in floor.names]):
                self._say(f"{label} is on floor {name!r}, which is not listed. Its z decides.")
            own += found
        return own or floors

    def _topic(self, node: Fields, label: str) -> str:
        """The firmware keeps only a name's ASCII letters and digits for its topic."""
        if node.get("id"):
            return str(node["id"])
        topic = re.sub(r"\W+", "_", node["name"], flags=re.ASCII).lower().strip("_") or _id(node)
        if not node["name"].isascii():
            self._say(f"{label} is anchor {topic!r}. If its MQTT topics say otherwise, add an id.")
        return topic

    def _devices(self, entries: list[Fields]) -> list[Fields]:
        devices, left_out = dict[str, Fields](), []
        for entry in entries:
            given, name = entry.get("id", "").strip(), entry.get("name")
            if given.lower().startswith("irk:"):
                left_out.append(f"{repr(name) if name else 'one'} (its id is a secret key)")
            elif "*" in (given or entry["name"]):
                left_out.append(f"{given or name!r} (a wildcard)")
            elif not given:
                left_out.append(f"{name!r} (no id)")
            else:
                devices.setdefault(id_key(given), {"id": given, "name": name})
        if left_out:
            self._say(
                f"left out of the devices: {', '.join(left_out)}. Home Assistant sees only those "
                f"that are listed by their own id{'' if devices else ', and so will see none'}. "
                "List each by the id in its MQTT topic, and a phone by an alias set in ESPresense."
            )
        return [*devices.values()]


def _surrounds(floor: _Floor, other: _Floor) -> bool:
    if not (floor.box and other.box and floor.box.area > other.box.area):
        return False
    runs_through = floor.low < min(other.low, 0) - _NEAR_M and floor.high >= other.high
    return floor.box.intersects(other.box) and (runs_through or bool(floor.names & {*_OUTDOORS}))


def _outline(floor: _Floor) -> list[tuple[float, ...]]:
    """`bounds` only frames the companion's picture, so the rooms say where the house is."""
    nodes = [shapely.Point(node["x"], node["y"]) for node in floor.nodes]
    area: BaseGeometry
    if floor.rooms:
        rooms = shapely.union_all([polygon(room["outline"]) for room in floor.rooms])
        area = rooms.buffer(_NEAR_M, join_style="mitre").buffer(-_NEAR_M, join_style="mitre")
        # Rooms that lie apart, or a node away from them all, show that not every room is drawn.
        beyond = [
            node
            for node in nodes
            if rooms.distance(node) > _NEAR_M and (not floor.box or floor.box.covers(node))
        ]
        if beyond or not isinstance(area, shapely.Polygon):
            area = shapely.union_all([rooms, *beyond]).convex_hull
    elif floor.box or nodes:
        area = floor.box or shapely.MultiPoint(nodes).buffer(_AROUND_NODES_M).envelope
    else:
        return []
    corners = shapely.get_coordinates(shapely.get_rings(area.simplify(1e-4))[0])[:-1].round(3) + 0.0
    return [*map(tuple, corners.tolist())]


def _zones(floors: list[_Floor]) -> list[Fields]:
    """A name that several floors use gets its floor's, and one that a floor repeats a number."""
    on_floors = Counter(name for floor in floors for name in {room["id"] for room in floor.rooms})
    zones: dict[str, Fields] = {}
    for floor in floors:
        for room in floor.rooms:
            name = first = f"{floor.id}_{room['id']}" if on_floors[room["id"]] > 1 else room["id"]
            number = 1
            while name in zones or (name != room["id"] and name in on_floors):
                name = f"{first}_{(number := number + 1)}"
            zones[name] = room | {"id": name, "floor": floor.id}
    return [*zones.values()]


def _id(part: Fields) -> str:
    return str(part.get("id", "").strip() or _snake(part["name"]))


def _snake(name: str) -> str:
    """Letters, their marks and digits stay, in any script."""
    letters = unicodedata.normalize("NFC", name).lower()
    runs = groupby(letters, lambda c: c == "_" or unicodedata.category(c)[0] in "LMN")
    return "_".join("".join(run) for is_word, run in runs if is_word).strip("_") or name.strip()


def _parse_yaml(text: str, name: str) -> Any:
    """Return dicts, lists and text, of bounded size however the aliases multiply.

    Every value stays text, so that 007 keeps its zeros. A key with no value is left out.
    """
    import yaml

    room = MAX_VALUES

    def plain(node: Any, depth: int) -> Any:
        nonlocal room
        if (room := room - 1) < 0 or depth > MAX_NESTING:
            raise RecursionError
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        own: dict[str, Any] = {}
        for key, value in node.value:
            if (word := str(plain(key, depth + 1))) in own:
                line = key.start_mark.line + 1
                raise InputError(f"{name}, line {line}: {word!r} is given twice. Join the two.")
            own[word] = plain(value, depth + 1)
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            own = other | own if isinstance(other, dict) else own
        return {key: value for key, value in own.items() if value is not None}

    try:
        root = yaml.compose(_INNER_TABS.sub(" ", text), yaml.BaseLoader)
        return None if root is None else plain(root, 0)
    except RecursionError:
        raise InputError(
            f"{name} is nested more than {MAX_NESTING} deep, or has over {MAX_VALUES:,} values "
            "with its aliases written out."
        ) from None
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may be a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces." if "'\\t'" in str(error.problem) else ""
        raise InputError(
            f"{name} is not valid YAML: {error.problem}, in line {line}.{hint}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {str(error).splitlines()[0]}.") from None
