"""Pictures, returned as matplotlib figures and saved to `output` if that is given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from radiofix.analysis.scores import errors_against
from radiofix.analysis.units import require_metres
from radiofix.api.inputs import SiteSource
from radiofix.data.ids import code_of
from radiofix.data.positions import Positions
from radiofix.errors import InputError, log
from radiofix.io.files import FilePath, Source, Sources
from radiofix.io.output import check_output, whole_file
from radiofix.io.positions import TRACK, TRUTH, read_positions
from radiofix.io.readings import read_readings
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.lateration.gp import ExponentialGP
from radiofix.lateration.resampling import Links, fit_gp
from radiofix.plots.curves import draw_errors, draw_link
from radiofix.plots.plan import draw_tracks
from radiofix.plots.style import COLOURS
from radiofix.site.schema import Site

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def plot(
    track: Source | Mapping[str, Source],
    *,
    site: SiteSource | None = None,
    truth: Sources | None = None,
    devices: Sequence[str] | None = None,
    output: FilePath | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> Figure:
    """Draw a track on the floor plan, or several titled ones side by side.

    As in `score`, `time_unit` and `columns` are the truth's.
    """
    plan = Site() if site is None else read_site(site)
    options = ReadOptions(timezone=plan.timezone, date_order=date_order)
    titled = track if isinstance(track, Mapping) else {plan.name or "": track}
    tracks = {title: read_positions(source, TRACK, options) for title, source in titled.items()}
    first = next(iter(tracks.values()))
    options = replace(options, time_unit=time_unit, columns=columns or {})
    if true := None if truth is None else read_positions(truth, TRUTH, options):
        require_metres(true.xy, true.source, first.xy if site is None else plan)
    return saved(draw_tracks(tracks, plan, true, _chosen(first, devices)), output)


def plot_errors(
    tracks: Mapping[str, Source], *, truth: Source, output: FilePath | None = None
) -> Figure:
    """Draw each named track's cumulative error curve."""
    true = read_positions(truth, TRUTH, ReadOptions())
    errors = {}
    for name, source in tracks.items():
        error, whereabouts = errors_against(read_positions(source, TRACK, ReadOptions()), true)
        errors[name] = error[~np.isnan(whereabouts.xy[:, 0])]
    return saved(draw_errors(errors), output)


def plot_link(
    readings: Sources,
    *,
    device: str,
    anchor: str,
    gp: ExponentialGP | None = None,
    output: FilePath | None = None,
) -> Figure:
    """Draw one link's readings and its GP, by default with the kernel that fits all links."""
    heard = read_readings(readings, ReadOptions()).readings
    links = Links.of(heard)
    own = heard.device[links.stay] == code_of(device, heard.device_ids, "device")
    found = np.flatnonzero(own & (links.anchor == code_of(anchor, heard.anchor_ids, "anchor")))
    if not len(found):
        raise InputError(f"Anchor {anchor!r} has no reading of device {device!r}.")
    rows = slice(links.starts[found[0]], links.starts[found[0] + 1])
    time, rssi = links.time[rows], links.rssi[rows]
    at = np.union1d(np.linspace(time[0], time[-1], 1000), time)
    curve = (gp or fit_gp(heard)).predict(time, rssi, at)
    return saved(draw_link(f"{device} at {anchor}", time, rssi, at, *curve), output)


def _chosen(track: Positions, devices: Sequence[str] | None) -> Sequence[str]:
    if not track.device:
        return ["device"]
    names = track.device.names
    if devices:
        return [names[code_of(device, names, "device")] for device in devices]
    if len(names) > len(COLOURS):
        log.warning(
            f"Drawing the {len(COLOURS)} longest of {len(names):,} tracks. Choose with --device."
        )
    longest = np.argsort(-np.bincount(track.device.codes), kind="stable")[: len(COLOURS)]
    return [names[code] for code in sorted(longest)]


def saved(figure: Figure, output: FilePath | None) -> Figure:
    if output is not None:
        check_output(output, [], PICTURE_SUFFIXES)
        with whole_file(output) as file:
            figure.savefig(file, format=Path(output).suffix[1:].lower())
    return figure
