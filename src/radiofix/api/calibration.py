"""Readings, with whatever is known of where they were taken, to a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.analysis.units import require_metres, warn_if_sparse
from radiofix.api.inputs import SiteSource, steps_for
from radiofix.batch.recording import Recording
from radiofix.data.ids import Labels
from radiofix.data.motion import Steps
from radiofix.data.positions import Positions
from radiofix.data.presence import AWAY_AFTER_S
from radiofix.data.readings import Readings, Survey
from radiofix.errors import InputError, counted, log, suggestion
from radiofix.io.files import FilePath, Sources
from radiofix.io.formats import bringing, listed
from radiofix.io.model_file import require_replaceable
from radiofix.io.output import check_output
from radiofix.io.positions import TRUTH, read_positions
from radiofix.io.readings import of_anchors, read_readings
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.kernels.arrays import Bools, Codes, Floats, owners_of
from radiofix.methods.calibration import learn, learn_fingerprints
from radiofix.methods.choice import DEFAULT_METHOD, method_named
from radiofix.methods.model import FEWEST_OF_A_KIND, SURVEY_METHODS, MethodName, Model
from radiofix.pdr.odometer import Stride
from radiofix.site.layout import Layout
from radiofix.site.mistakes import require_no_mistake
from radiofix.site.schema import Site, bottom_up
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


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibrationData:
    """All that a calibration is given. The readings are of every anchor, placed or not."""

    site: Site
    floor_ids: tuple[str, ...]
    readings: Readings
    survey: Survey | None
    steps: Steps | None

    @classmethod
    def read(
        cls,
        readings: Sources,
        site: SiteSource | None,
        truth: Sources | None,
        motion: Sources | None,
        options: ReadOptions,
    ) -> Self:
        plan = Site() if site is None else read_site(site, columns=options.columns)
        options = replace(
            options, timezone=plan.timezone, anchor_ids=tuple(a.id for a in plan.anchors)
        )
        readings = listed(readings)
        recording = read_readings(readings, options, with_positions=True)
        truths = bringing("truth", readings) if truth is None else listed(truth)
        xy, floor = _positions(
            recording, read_positions(truths, TRUTH, options) if truths else None
        )
        floor_ids = (
            plan.floor_ids if plan.floors or plan.anchors or not floor else bottom_up(floor.names)
        )
        stays, survey = recording.readings.split_at(AWAY_AFTER_S), None
        if xy is not None:
            placed = _placed(xy)
            # A few anchors say little of how far a survey of other access points may reach.
            bounded = bool(plan.floors) or _has_anchors(stays, plan)
            name = "The truth" if truths else "The survey"
            require_metres(xy, name, plan if bounded else None)
            if not bounded:
                warn_if_sparse(xy, name)
            survey = Survey(readings=stays, xy=xy, floor=_floors(floor, placed, floor_ids)).where(
                placed
            )
        steps = steps_for(readings, motion, options)
        return cls(site=plan, floor_ids=floor_ids, readings=stays, survey=survey, steps=steps)

    @property
    def has_anchors(self) -> bool:
        return _has_anchors(self.readings, self.site)

    def model(self, method: MethodName, p: Parameters = DEFAULTS) -> Model:
        """The default method takes placed anchors by position, and others as fingerprints."""
        survey, ids = self.survey, self.readings.anchor_ids
        placed = Labels.each(ids).codes_in([anchor.id for anchor in self.site.anchors]) >= 0
        heard = np.bincount((survey or self).readings.anchor, minlength=len(ids)) > 0
        fewest = min((heard & placed).sum(), (heard & ~placed).sum())
        others = survey if method == "bayes" and fewest >= FEWEST_OF_A_KIND else None
        if survey and (
            method in SURVEY_METHODS or (method == "bayes" and not (others or self.has_anchors))
        ):
            model = learn_fingerprints(method, self.site, self.floor_ids, survey)
        elif method in SURVEY_METHODS or not self.site.anchors:
            wanted = "" if method in SURVEY_METHODS else ", or a --site with the anchors' positions"
            if survey:
                raise InputError(f"The {method} method needs a --site with the anchors' positions.")
            raise InputError(
                f"This needs a survey: readings with x and y columns or --truth{wanted}. "
                "Names of rooms cannot stand in for x and y."
            )
        else:
            layout, own = Layout.of(self.site), others.of_anchors(placed) if others else survey
            known, readings = of_anchors(own.readings if own else self.readings, layout.anchor_ids)
            own = own and replace(own.where(known), readings=readings)
            model = learn(method, layout, readings, own, p)
            if others:
                scans = learn_fingerprints(
                    method, self.site, self.floor_ids, others.of_anchors(~placed)
                )
                # Both together do no worse than the better.
                errors = filter(None, (model.held_out, scans.held_out))
                held_out = min(errors, key=lambda held: held.mean_m, default=None)
                model = replace(model, survey=scans.survey, held_out=held_out)
        return replace(
            model, stride=Stride.fit(self.steps, survey) if self.steps and survey else None
        )


def _has_anchors(readings: Readings, site: Site) -> bool:
    """Whether most of the readings are of anchors with positions."""
    heard = Labels(readings.anchor_ids, readings.anchor)
    return bool(np.mean(heard.codes_in([a.id for a in site.anchors]) >= 0) >= 0.5)


def _positions(
    recording: Recording, truth: Positions | None
) -> tuple[Floats | None, Labels | None]:
    """Return each reading's position and floor, from the truth or else from its own row."""
    readings = recording.readings
    if not truth:
        return recording.xy, recording.floor
    stay = owners_of(readings.starts)
    if recording.untimed_scans:
        xy, floor, _ = truth.row_for_row(len(recording.untimed_scans.codes), "The table of scans")
        rows = recording.scan_rows[stay]
        return xy[rows], floor and floor.taken(rows)
    if truth.timeless:
        raise InputError(f"{truth.source} needs a time column, since the readings have times.")
    xy, floor, _ = truth.at(Labels(readings.device_ids, readings.device[stay]), readings.time)
    return xy, floor


def _placed(xy: Floats) -> Bools:
    placed: Bools = ~np.isnan(xy[:, 0])
    if not placed.any():
        raise InputError(
            "No reading has a position. Check that the truth has the same devices and clock as "
            "the readings, or that their x and y are filled in."
        )
    if not placed.all():
        log.warning(f"Set aside {counted(int((~placed).sum()), 'reading')} with no position.")
    return placed


def _floors(floor: Labels | None, placed: Bools, floor_ids: tuple[str, ...]) -> Codes:
    if len(floor_ids) == 1 and (not floor or len(floor.names) == 1):
        return np.zeros(len(placed), np.int32)  # One floor in both, whatever each calls it.
    if not floor or (floor.codes[placed] < 0).any():
        raise InputError("Every survey position needs a floor, since there are several.")
    codes = floor.codes_in(floor_ids)
    if (lost := placed & (codes < 0)).any():
        name = floor.names[floor.codes[lost.argmax()]]
        raise InputError(
            f"The survey is on floor {name!r}, which the site lacks.{suggestion(name, floor_ids)}"
        )
    return codes
