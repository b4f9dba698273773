"""Readings, with or without positions, to a model."""

import numpy as np

from radiofix.api.inputs import SiteSource, model_from
from radiofix.core.arrays import owners_of
from radiofix.core.errors import InputError, counted, log, suggestion
from radiofix.core.ids import Labels
from radiofix.core.layout import Layout
from radiofix.core.positions import Positions
from radiofix.core.presence import AWAY_AFTER_S
from radiofix.core.readings import Survey
from radiofix.core.rows import Recording
from radiofix.formats.archive import require_replaceable
from radiofix.formats.output import check_output
from radiofix.formats.positions import TRUTH, read_positions
from radiofix.formats.readings import read_readings
from radiofix.formats.sources import FilePath, Source, Sources, listed
from radiofix.formats.times import DateOrder, Dialect, TimeUnit
from radiofix.methods.choice import DEFAULT_METHOD, method_named
from radiofix.methods.learning import learn
from radiofix.methods.model import Model


def calibrate(
    readings: Sources,
    *,
    site: SiteSource | None = None,
    truth: Source | None = None,
    method: str = DEFAULT_METHOD,
    output: FilePath | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
) -> Model:
    """Learn a model of a site, and save it to `output` if that is given.

    Readings with `x` and `y` columns, or with a `truth` table, are a survey.
    """
    check_output(output, [*listed(readings), site, truth])
    if output is not None:
        require_replaceable(output)
    name = method_named(method)
    layout = Layout.of(model_from(site, None).site)
    dialect = Dialect(timezone=layout.site.timezone, time_unit=time_unit, date_order=date_order)
    recording = read_readings(readings, dialect, anchor_ids=layout.anchor_ids, with_positions=True)
    true = None if truth is None else read_positions(truth, TRUTH, dialect)
    survey = survey_of(recording, true, layout.floor_ids)
    model = learn(name, layout, recording.readings.split_at(AWAY_AFTER_S), survey)
    if output is not None:
        model.save(output)
    return model


def survey_of(
    recording: Recording, truth: Positions | None, floor_ids: tuple[str, ...]
) -> Survey | None:
    """Return the readings whose position is known, from the truth or else their own rows."""
    readings, xy, floor = recording.readings, recording.xy, recording.floor
    if truth:
        device = Labels(readings.device_ids, readings.device[owners_of(readings.starts)])
        xy, floor, _ = truth.at(device, readings.time)
    if xy is None:
        return None
    placed = ~np.isnan(xy[:, 0])
    if not placed.any():
        raise InputError(
            "No reading has a position. Check that the truth has the same devices and clock as "
            "the readings, or that their x and y are filled in."
        )
    if not placed.all():
        log.warning(f"Set aside {counted(int((~placed).sum()), 'reading')} with no position.")
    codes = floor.codes_in(floor_ids) if floor else np.full(len(xy), -1, np.int32)
    lost = placed & (codes < 0)
    if len(floor_ids) == 1 and (not floor or len(floor.names) == 1):
        codes[:] = 0  # One floor in both, whatever each calls it.
    elif lost.any():
        if not floor or (code := floor.codes[lost.argmax()]) < 0:
            raise InputError("Every survey position needs a floor, since there are several.")
        name = floor.names[code]
        raise InputError(
            f"The survey is on floor {name!r}, which the site lacks.{suggestion(name, floor_ids)}"
        )
    return Survey(readings=readings.split_at(AWAY_AFTER_S), xy=xy, floor=codes).where(placed)
