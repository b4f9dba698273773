"""How far a track is from the truth, or from a known path."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import shapely

from radiofix.analysis.units import require_metres, require_one_unit
from radiofix.data.ids import Labels
from radiofix.data.positions import Positions, Whereabouts
from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Floats
from radiofix.terminal import text_table

_TRACKED_WITHIN_S = 10.0


def _figure(label: str, style: str = "{:.2f} m") -> Any:
    return field(default=None, metadata={"label": label, "style": style})


@dataclass(frozen=True, slots=True, kw_only=True)
class Scores:
    """Errors are 2-D distances in metres, and shares run from 0 to 1. None does not apply."""

    rows: int = _figure("rows scored", "{:,}")
    missing: int = _figure("of those, with no position", "{:,}")
    answered: float = _figure("answered", "{:.1%}")
    mean: float | None = _figure("mean error")
    median: float | None = _figure("median")
    p75: float | None = _figure("75th percentile")
    p90: float | None = _figure("90th percentile")
    rmse: float | None = _figure("RMSE")
    floor_hit_rate: float | None = _figure("floor right", "{:.1%}")
    coverage: float | None = _figure("truth within the radius", "{:.1%}")
    median_radius: float | None = _figure("median radius")
    accuracy: float | None = _figure("accuracy where still")
    precision: float | None = _figure("precision where still", "{:.2f} m²")
    doca_mean: float | None = _figure("closest approach, mean")
    doca_variance: float | None = _figure("closest approach, variance", "{:.2f} m²")
    rows_without_truth: int | None = _figure("track rows with no truth", "{:,}")
    truth_without_rows: int | None = _figure("truth rows with no track near", "{:,}")

    def as_dict(self) -> dict[str, float | None]:
        return asdict(self)

    def __str__(self) -> str:
        first, *rest = [
            [figure.metadata["label"], figure.metadata["style"].format(value)]
            for figure in fields(self)
            if (value := getattr(self, figure.name)) is not None
        ]
        return text_table(first, rest)


def side_by_side(scores: Mapping[str, Scores]) -> str:
    """Return a table with a row for each method, and the columns that apply to any."""
    styles = {"mean": ".2f", "median": ".2f", "p90": ".2f", "rmse": ".2f", "answered": ".0%"}
    styles |= {"coverage": ".0%", "floor_hit_rate": ".1%"}
    rows = {name: figures.as_dict() for name, figures in scores.items()}
    columns = [c for c in styles if any(row[c] is not None for row in rows.values())]
    return text_table(
        ["method", *columns],
        [
            [name, *("" if row[c] is None else format(row[c], styles[c]) for c in columns)]
            for name, row in rows.items()
        ],
    )


def errors_against(track: Positions, truth: Positions) -> tuple[Floats, Whereabouts]:
    """Return each track row's error, NaN without an answer or a truth, and the truth there."""
    if truth.timeless and not track.timeless:
        raise InputError(f"{truth.source} needs a time column, since the track has times.")
    if track.timeless:
        true = truth.row_for_row(len(track.time), track.source)
    else:
        true = truth.at(_devices(track, truth), track.time)
    if np.isnan(true.xy).all():
        raise InputError(
            f"No row of the track has a truth. {_extent(track)}; {_extent(truth)}. Check the "
            "devices' ids, the time unit and the time zone."
        )
    require_one_unit(track.xy, true.xy, track.source, truth.source)
    return np.hypot(*(track.xy - true.xy).T), true


def score_against_truth(track: Positions, truth: Positions) -> Scores:
    scores = score_rows(track.xy, track.floor, track.radius, errors_against(track, truth)[1])
    if track.timeless:
        return scores
    gaps = track.seconds_to_row(_devices(truth, track), truth.time)
    return replace(scores, truth_without_rows=int((gaps > _TRACKED_WITHIN_S).sum()))


def score_rows(
    xy: Floats, floor: Labels | None, radius: Floats | None, true: Whereabouts
) -> Scores:
    """Score estimates against the truth for the same rows."""
    error = np.hypot(*(xy - true.xy).T)
    known, scored = ~np.isnan(true.xy[:, 0]), ~np.isnan(error)
    figures: dict[str, Any] = _counts(scored[known])
    figures["rows_without_truth"] = int((~known).sum())
    if not scored.any():
        return Scores(**figures)
    found = error[scored]
    median, p75, p90 = np.quantile(found, [0.5, 0.75, 0.9]).tolist()
    figures |= {"median": median, "p75": p75, "p90": p90}
    figures |= {"mean": float(found.mean()), "rmse": float(np.sqrt(np.mean(found**2)))}
    if floor and true.floor and (told := scored & (true.floor.codes >= 0)).any():
        right = floor.codes_in(true.floor.names) == true.floor.codes
        figures["floor_hit_rate"] = float(right[told].mean())
    if radius is not None and (bounded := scored & ~np.isnan(radius)).any():
        figures["coverage"] = float(np.mean(error[bounded] <= radius[bounded]))
        figures["median_radius"] = float(np.median(radius[bounded]))
    if (still := scored & true.still).any():
        level = true.floor.codes if true.floor else np.zeros(len(error))
        places = np.column_stack((true.xy, level)).astype(float)[still]
        figures["accuracy"], figures["precision"] = accuracy_and_precision(xy[still], places)
    return Scores(**figures)


def score_against_path(track: Positions, lines: list[Floats]) -> Scores:
    """Return the distance of closest approach (section 6.1 of the lateration paper)."""
    answered = ~np.isnan(track.xy[:, 0])
    if not answered.any():
        return Scores(**_counts(answered))
    require_metres(np.concatenate(lines), "The path", track.xy)
    # The last vertex is paired with itself, so that a line of one vertex counts as well.
    ends = [np.stack((line, np.vstack((line[1:], line[-1:]))), axis=1) for line in lines]
    segments = shapely.STRtree(np.asarray(shapely.linestrings(np.concatenate(ends))))
    points = shapely.points(track.xy[answered])
    _, doca = segments.query_nearest(points, all_matches=False, return_distance=True)
    return Scores(
        **_counts(answered), doca_mean=float(doca.mean()), doca_variance=float(doca.var())
    )


def accuracy_and_precision(estimates: Floats, places: Floats) -> tuple[float, float]:
    """Return the lateration paper's equations 1 (m) and 2 (m²).

    Each row of `places` is an estimate's true x, y and floor; equal rows are one place.
    """
    # A device that stands still repeats its place, so only the first of each run is compared.
    opens = np.append(True, (places[1:] != places[:-1]).any(axis=1))
    place = np.unique(places[opens], axis=0, return_inverse=True)[1][np.cumsum(opens) - 1]
    count = np.bincount(place)
    offset = estimates - places[:, :2]
    bias = np.column_stack([np.bincount(place, axis) for axis in offset.T]) / count[:, None]
    spread = np.bincount(place, ((offset - bias[place]) ** 2).sum(axis=1)) / count
    return float(np.hypot(*bias.T).mean()), float(spread.mean())


def _counts(answered: Bools) -> dict[str, Any]:
    missing = int((~answered).sum())
    return {"rows": len(answered), "missing": missing, "answered": float(answered.mean())}


def _devices(table: Positions, other: Positions) -> Labels:
    """Return a table's devices. One that names none is about the other table's only device."""
    names = other.device.names if other.device else ("device",)
    return table.device or Labels(names, table.device_in(names))


def _extent(table: Positions) -> str:
    devices = ", ".join(map(repr, table.device.names[:3])) if table.device else "one device"
    return f"{table.source} has {devices} from {table.time.min():.1f} to {table.time.max():.1f} s"
