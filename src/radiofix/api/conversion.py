"""Any input as a clean readings table, and plans and configs as a site file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from radiofix.analysis.timeline import Timeline
from radiofix.api.inputs import SiteSource
from radiofix.api.pseudonyms import under_pseudonyms
from radiofix.batch.recording import Recording
from radiofix.data.ids import Labels
from radiofix.data.positions import Positions
from radiofix.data.readings import NO_PACKET
from radiofix.errors import InputError
from radiofix.io.files import FilePath, Sources
from radiofix.io.formats import SITE_SUFFIXES, listed
from radiofix.io.output import TABLE_SUFFIXES, Output, check_output, deliver, whole_file
from radiofix.io.positions import TRACK, id_column, pedpy_text, read_positions, time_column
from radiofix.io.readings import read_readings
from radiofix.io.sites.site_file import read_site, site_as_toml, validated_site
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.kernels.arrays import owners_of
from radiofix.site.layout import STOREY_M
from radiofix.site.schema import Anchor, Site, bottom_up


def convert(
    inputs: Sources,
    *,
    output: Output | None = None,
    site: SiteSource | None = None,
    pseudonymize: bool = False,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame | Site | None:
    """Convert to what `output` is named as.

    `.toml` is a site, from an ESPresense config, a GeoJSON plan, a table of anchors, or a plan
    and a table together. `.csv` and `.parquet` are readings, from anything that `track` reads.
    `.txt` is a track for PedPy.
    Without `output`, the site or the table is returned. `site` gives the time zone and ids.
    """
    check_output(output, [inputs, site], (*TABLE_SUFFIXES, ".toml", ".txt"))
    sources = listed(inputs)
    if _suffix(output) == ".toml" or any(_suffix(source) in SITE_SUFFIXES for source in sources):
        return _site([read_site(source, columns=columns) for source in sources], output)
    known = Site() if site is None else read_site(site, columns=columns)
    if isinstance(output, str | PathLike) and _suffix(output) == ".txt":
        _write_pedpy(read_positions(sources, TRACK, ReadOptions(timezone=known.timezone)), output)
        return None
    anchor_ids = tuple(anchor.id for anchor in known.anchors)
    options = ReadOptions(known.timezone, time_unit, date_order, columns or {}, anchor_ids)
    table = _readings_table(read_readings(sources, options, with_positions=True))
    return deliver(under_pseudonyms([table], reorder=False) if pseudonymize else [table], output)


def _suffix(path: object) -> str:
    return Path(path).suffix.lower() if isinstance(path, str | PathLike) else ""


def _site(parts: list[Site], output: Output | None) -> Site:
    """Each field comes from the last part that has it."""
    fields = {k: v for part in parts for k, v in part.model_dump(exclude_defaults=True).items()}
    site = validated_site(fields, "The site")
    if output is not None:
        if not isinstance(output, str | PathLike) or _suffix(output) != ".toml":
            raise InputError("A site is written as TOML. Give -o site.toml.")
        if Path(output).exists():
            raise InputError(f"{output} exists, and a site file is never replaced.")
        with whole_file(output) as file:
            file.write(site_as_toml(site).encode())
    return site


def _write_pedpy(track: Positions, output: FilePath) -> None:
    """PedPy knows no floors, so each is 3 m above the one before."""
    if np.isnan(track.xy).all():
        raise InputError(f"{track.source} has no positions.")
    floors = bottom_up(track.floor.names if track.floor else ())
    names = Site(anchors=tuple(Anchor(id=floor, x=0, y=0, floor=floor) for floor in floors))
    timeline = Timeline.of(track, names)
    with whole_file(output) as file:
        z = STOREY_M * timeline.floor.astype(np.float64)
        file.write(pedpy_text(timeline.starts, timeline.time, timeline.xy, z))


def _readings_table(recording: Recording) -> pl.DataFrame:
    readings = recording.readings
    table = pl.DataFrame(
        [
            time_column(readings.time, dated=recording.dated),
            id_column(
                "device", Labels(readings.device_ids, readings.device[owners_of(readings.starts)])
            ),
            id_column("anchor", Labels(readings.anchor_ids, readings.anchor)),
            pl.Series("rssi", readings.rssi),
        ]
    )
    if (readings.packet != NO_PACKET).any():
        table = table.with_columns(packet=pl.Series(readings.packet).replace(NO_PACKET, None))
    if recording.xy is not None:
        x, y = (pl.Series(axis, nan_to_null=True) for axis in recording.xy.T)
        table = table.with_columns(x=x, y=y)
    if recording.floor:
        table = table.with_columns(id_column("floor", recording.floor))
    return table.sort("time", "anchor", "rssi", maintain_order=True)
