"""A GeoJSON floor plan as a site.

The largest polygon is the floor. A feature's `kind` may be `zone`, `obstacle`, `stairs`, `wall` or
`anchor`. Without one, a line is a wall, and a polygon an obstacle and, if it has a name, a zone.
"""

import json
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from radiofix.errors import InputError
from radiofix.io.tables.readers import require_shallow
from radiofix.kernels.arrays import Floats

_METRES_PER_DEGREE = 6_378_137 * math.pi / 180
_WIDEST_DEGREES = 0.1
_PASSAGE_M = 1.0
_KINDS = ("zone", "room", "obstacle", "stairs", "wall", "anchor")


def site_fields(text: str, path: Path) -> dict[str, Any]:
    require_shallow(str(path), text.encode())
    try:
        features = [feature for feature in json.loads(text)["features"] if feature["geometry"]]
        shapes = [shapely.force_2d(shape(feature["geometry"])) for feature in features]
        notes = [dict(feature.get("properties") or {}) for feature in features]
        floor = max(range(len(shapes)), key=lambda i: shapes[i].area)
        if not shapes[floor].area > 0:
            raise ValueError("it has no polygon")
        to_metres = _projection(shapes[floor], path)
        shapes = [shapely.transform(each, to_metres) for each in shapes]
        return _fields(shapes.pop(floor), notes.pop(floor), list(zip(shapes, notes, strict=True)))
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path} is not a GeoJSON plan of features: {error}.") from None


def _projection(floor: BaseGeometry, path: Path) -> Callable[[Floats], Floats]:
    """Degrees become metres from the floor's bottom left corner. Metres stay as they are."""
    low, high = np.reshape(floor.bounds, (2, 2))
    if (high - low).max() > _WIDEST_DEGREES:
        return lambda xy: xy
    scale = _METRES_PER_DEGREE * np.array([math.cos(math.radians(low[1])), 1])
    # Competition plans state their size, in which their traces' positions are given.
    if (info := path.with_name("floor_info.json")).is_file():
        size = json.loads(info.read_bytes())["map_info"]
        scale = np.array([size["width"], size["height"]]) / (high - low)
    return lambda xy: ((xy - low) * scale).round(3)


def _fields(
    whole: BaseGeometry, about: Any, features: list[tuple[BaseGeometry, Any]]
) -> dict[str, Any]:
    outline = _in_one_piece(whole)
    floor: dict[str, Any] = {"id": "0", "outline": _corners(outline), "stairs": [], "walls": []}
    floor["obstacles"] = [list(hole.coords)[:-1] for hole in outline.interiors]
    zones, anchors, seen = [], [], Counter[str]()
    for geometry, notes in features:
        stated = (str(notes.get(key)).lower() for key in ("kind", "type"))
        kind = next((kind for kind in stated if kind in _KINDS), None)
        name = str(notes.get("name") or (kind and notes.get("id")) or "").strip()
        for part in shapely.get_parts(geometry):
            if isinstance(part, shapely.Point) and kind == "anchor":
                anchors.append({"id": name, "x": part.x, "y": part.y, "z": notes.get("z")})
            elif isinstance(part, shapely.LineString):
                floor["walls"].append(list(part.coords))
            elif isinstance(part, shapely.Polygon) and part.area > 0:
                if kind not in ("zone", "room"):
                    floor["stairs" if kind == "stairs" else "obstacles"].append(_corners(part))
                if kind in ("zone", "room") or (name and not kind):
                    seen[name := name or "zone"] += 1
                    zone_id = name if seen[name] == 1 else f"{name} ({seen[name]})"
                    zones.append({"id": zone_id, "outline": _corners(part)})
    return {"name": about.get("name"), "floors": [floor], "zones": zones, "anchors": anchors}


def _in_one_piece(floor: BaseGeometry) -> shapely.Polygon:
    """A floor has one outline, so separate buildings get a passage where they are nearest."""
    first, *others = shapely.get_parts(
        shapely.make_valid(floor, method="structure", keep_collapsed=False)
    )
    passages = [shapely.shortest_line(first, other).buffer(_PASSAGE_M / 2) for other in others]
    joined = shapely.union_all([first, *others, *passages])
    assert isinstance(joined, shapely.Polygon)
    return joined


def _corners(polygon: shapely.Polygon) -> list[list[float]]:
    corners: list[list[float]] = shapely.get_coordinates(polygon.exterior)[:-1].round(3).tolist()
    return corners
