"""Two floors of shopping malls: XYZ10's Indoor Location Competition 2.0 sample data (MIT).

github.com/location-competition/indoor-location-competition-20, in a folder named `mall`.
"""

from pathlib import Path

from benchmarks.datasets.archives import folder_of
from radiofix import Site, read_site

FLOORS = ("site1/F1", "site2/F6")
FOLDS = 4


def traces(floor: str) -> list[Path]:
    return sorted(_folder(floor).glob("path_data_files/*.txt"))


def fold(floor: str, k: int) -> tuple[list[Path], list[Path]]:
    """Return the traces to survey with, and those to test: every fourth from the k-th."""
    paths = traces(floor)
    test = paths[k::FOLDS]
    return [path for path in paths if path not in test], test


def site(floor: str, *, shops: bool) -> Site:
    plan = read_site(_folder(floor) / "geojson_map.json")
    (level,) = plan.floors
    floors = (level if shops else level.model_copy(update={"obstacles": ()}),)
    return plan.model_copy(update={"floors": floors, "zones": ()})


def _folder(floor: str) -> Path:
    return folder_of("mall") / "data" / floor
