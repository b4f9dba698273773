"""Two floors of shopping malls: XYZ10's Indoor Location Competition 2.0 sample data (MIT).

github.com/location-competition/indoor-location-competition-20, in a folder named `mall`.
"""

import json
from pathlib import Path

import numpy as np
import shapely

from benchmarks.datasets.archives import folder_of
from radiofix import Site

FLOORS = ("site1/F1", "site2/F6")
FOLDS = 4
_PASSAGE_M = 1.0


def traces(floor: str) -> list[Path]:
    return sorted(_folder(floor).glob("path_data_files/*.txt"))


def fold(floor: str, k: int) -> tuple[list[Path], list[Path]]:
    """Return the traces to survey with, and those to test: every fourth from the k-th."""
    paths = traces(floor)
    test = paths[k::FOLDS]
    return [path for path in paths if path not in test], test


def site(floor: str, *, shops: bool) -> Site:
    """The plan is in degrees, and its bounding box is the floor's width and height."""
    size = json.loads((_folder(floor) / "floor_info.json").read_bytes())["map_info"]
    features = json.loads((_folder(floor) / "geojson_map.json").read_bytes())["features"]
    whole, *others = (shapely.geometry.shape(feature["geometry"]) for feature in features)
    low, high = np.reshape(whole.bounds, (2, 2))
    scale = np.array([size["width"], size["height"]]) / (high - low)

    def corners(polygon: shapely.Polygon) -> list[list[float]]:
        return ((shapely.get_coordinates(polygon.exterior)[:-1] - low) * scale).tolist()

    # A floor has one outline, so separate buildings are joined by a passage where they are nearest.
    parts = list(shapely.get_parts(whole))
    passages = shapely.buffer(
        shapely.shortest_line(parts[0], np.array(parts)[1:]), _PASSAGE_M / 2 / scale[0]
    )
    outline = corners(shapely.union_all([*parts, *passages]))
    obstacles = [corners(shop) for shop in shapely.get_parts(others)] if shops else []
    floors = [{"id": "0", "outline": outline, "obstacles": obstacles}]
    return Site.model_validate({"name": floor, "floors": floors})


def _folder(floor: str) -> Path:
    return folder_of("mall") / "data" / floor
