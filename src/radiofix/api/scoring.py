"""A track against the truth."""

from collections.abc import Mapping

from radiofix.analysis.scores import Scores, score_against_path, score_against_truth
from radiofix.api.inputs import SiteSource
from radiofix.errors import InputError
from radiofix.io.files import Source, Sources
from radiofix.io.positions import TRACK, TRUTH, read_path, read_positions
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit


def score(
    track: Source,
    *,
    truth: Sources | None = None,
    path: Source | None = None,
    site: SiteSource | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> Scores:
    """Score a track against a `truth` (`time, device, x, y`) or a `path` (`x, y` vertices).

    Rows are matched by device and time. `site` gives the time zone of dates that have no offset,
    and `time_unit` the unit of the truth's clock; a track's is always seconds.
    """
    timezone = "UTC" if site is None else read_site(site).timezone
    estimates = read_positions(track, TRACK, ReadOptions(timezone=timezone, date_order=date_order))
    if truth is not None and path is None:
        options = ReadOptions(timezone, time_unit, date_order, columns or {})
        return score_against_truth(estimates, read_positions(truth, TRUTH, options))
    if path is not None and truth is None:
        return score_against_path(estimates, read_path(path))
    raise InputError("Give either --truth or --path.")
