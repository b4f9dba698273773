"""`radiofix check`: how often it names a misplaced anchor, and how often a sound one."""

from collections import Counter

import numpy as np
import polars as pl
import shapely

from benchmarks.tables import Table
from radiofix import Site, simulate
from radiofix.api.checking import Checkup, check

SEEDS = range(100, 120)
_MOVE_M = 10.0


def with_anchor_moved(site: Site, index: int, distance_m: float, rng: np.random.Generator) -> Site:
    """Return the site with one anchor stated wrongly: in any direction, but inside the outline."""
    anchors = list(site.anchors)
    anchor, outline = anchors[index], shapely.Polygon(site.floors[0].outline)
    angle = rng.uniform(0, 2 * np.pi, 1000)
    x, y = anchor.x + distance_m * np.cos(angle), anchor.y + distance_m * np.sin(angle)
    first = shapely.contains_xy(outline, x, y).argmax()
    anchors[index] = anchor.model_copy(update={"x": float(x[first]), "y": float(y[first])})
    return site.model_copy(update={"anchors": tuple(anchors)})


def _named(checkup: Checkup) -> set[str]:
    return {name for found in checkup.findings for name in found.ids}


def check_in_simulation() -> Table:
    """Twenty simulated stores, each checked as it is and with one anchor stated 10 m off."""
    accused = named = blamed = 0
    for seed in SEEDS:
        store, rng = simulate("store", seed=seed), np.random.default_rng(seed)
        index = int(rng.integers(len(store.site.anchors)))
        moved = store.site.anchors[index].id
        accused += bool(check(store.readings, site=store.site).findings)
        checkup = check(store.readings, site=with_anchor_moved(store.site, index, _MOVE_M, rng))
        named += any(f.kind == "moved" and f.ids == (moved,) for f in checkup.findings)
        blamed += bool(_named(checkup) - {moved})
    return [
        {"Case": case, "Stores": f"{count} of {len(SEEDS)}"}
        for case, count in (
            ("sound: anything is reported", accused),
            ("one anchor 10 m off: it is named", named),
            ("one anchor 10 m off: another is named", blamed),
        )
    ]


def check_in_homes() -> Table:
    """Ten simulated homes: sound, with one anchor stated 5 m off, and with two ids swapped."""
    counts = Counter[str]()
    for seed in SEEDS[:10]:
        home, rng = simulate("home", seed=seed), np.random.default_rng(seed)
        index, other = rng.choice(len(home.site.anchors), 2, replace=False).tolist()
        one, two = home.site.anchors[index].id, home.site.anchors[other].id
        moved = check(home.readings, site=with_anchor_moved(home.site, index, 5.0, rng))
        swapped = home.readings.with_columns(pl.col("anchor").replace({one: two, two: one}))
        counts.update(
            {
                "sound: anything is reported": bool(check(home.readings, site=home.site).findings),
                "one anchor 5 m off: it is named": one in _named(moved),
                "two ids swapped: either is named": bool(
                    {one, two} & _named(check(swapped, site=home.site))
                ),
            }
        )
    return [{"Case": case, "Homes": f"{count:d} of 10"} for case, count in counts.items()]


EXPERIMENTS = [check_in_simulation, check_in_homes]
