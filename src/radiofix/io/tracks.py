"""The track table."""

import numpy as np
import polars as pl

from radiofix.data.fixes import OUTSIDE, Fixes
from radiofix.data.ids import Labels
from radiofix.io.positions import id_column, metres_column, time_column
from radiofix.site.layout import Layout


def track_table(fixes: Fixes, device: pl.Series, layout: Layout, *, dated: bool) -> pl.DataFrame:
    """Return a row for each fix."""
    return pl.DataFrame(
        [
            time_column(fixes.moments.time, dated=dated),
            device.alias("device"),
            metres_column("x", fixes.xy[:, 0]),
            metres_column("y", fixes.xy[:, 1]),
            id_column("floor", Labels(layout.floor_ids, np.maximum(fixes.floor, -1))),
            metres_column("radius", fixes.radius),
            id_column("zone", Labels(tuple(zone.id for zone in layout.site.zones), fixes.zone)),
            pl.Series(
                "silence", np.round(fixes.moments.time - fixes.last_heard, 3), nan_to_null=True
            ),
        ]
    )


def present_rows(fixes: Fixes, devices: list[str], layout: Layout, *, dated: bool) -> pl.DataFrame:
    """Return the rows of stays, one for each of `devices`, while they are not outside the site."""
    stay = np.repeat(np.arange(len(devices)), np.diff(fixes.moments.starts))
    device = pl.Series(devices, dtype=pl.String).gather(stay)
    return track_table(fixes, device, layout, dated=dated).filter(fixes.floor != OUTSIDE)
