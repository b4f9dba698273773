"""Readings, with or without positions, to a model."""

from collections.abc import Mapping

from radiofix.api.inputs import SiteSource
from radiofix.api.surveys import CalibrationData
from radiofix.io.files import FilePath, Sources
from radiofix.io.model_file import require_replaceable
from radiofix.io.output import check_output
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.methods.choice import DEFAULT_METHOD, method_named
from radiofix.methods.model import Model
from radiofix.site.layout import Layout
from radiofix.site.mistakes import require_no_mistake
from radiofix.tracker.parameters import DEFAULTS, Parameters


def calibrate(
    readings: Sources,
    *,
    site: SiteSource | None = None,
    truth: Sources | None = None,
    motion: Sources | None = None,
    method: str = DEFAULT_METHOD,
    output: FilePath | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    parameters: Parameters = DEFAULTS,
) -> Model:
    """Learn a model of a site, and save it to `output` if that is given.

    Readings with `x` and `y` columns, with a `truth` table, or in traces with waypoints, are a
    survey. A survey needs no site. With `motion`, its walks also teach the stride and the north.
    """
    check_output(output, [readings, site, truth, motion])
    if output is not None:
        require_replaceable(output)
    name = method_named(method)
    options = ReadOptions(time_unit=time_unit, date_order=date_order, columns=columns or {})
    given = CalibrationData.read(readings, site, truth, motion, options)
    if given.has_anchors:
        require_no_mistake(Layout.of(given.site))
    model = given.model(name, parameters)
    if model.survey:
        model.layout()  # This refuses an outline that is far from the survey's places.
    if output is not None:
        model.save(output)
    return model
