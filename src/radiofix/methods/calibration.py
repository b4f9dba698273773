"""What each method can learn, from a survey or from bare readings."""

from contextlib import suppress
from dataclasses import replace

from radiofix.data.readings import Readings, Survey
from radiofix.errors import InputError, log
from radiofix.fingerprints.compound import CompoundForest
from radiofix.fingerprints.forest import SingleForest
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.lateration.regression import PathLoss
from radiofix.lateration.resampling import fit_gp
from radiofix.methods.bayes import taught, watched
from radiofix.methods.fingerprinting import fingerprints_of
from radiofix.methods.model import HeldOut, MethodName, Model
from radiofix.site.layout import Layout
from radiofix.site.schema import Site
from radiofix.tracker.calibration.survey import surveyed
from radiofix.tracker.parameters import Parameters

_STILL_SIGNAL_DB2 = 1.0


def learn(
    method: MethodName, layout: Layout, readings: Readings, survey: Survey | None, p: Parameters
) -> Model:
    site = layout.site.without_devices()
    if method == "bayes":
        return _bayes(Model(method=method, site=site), layout, readings, survey, p)
    if method == "centroid":
        raise InputError("The centroid has nothing to learn. Track with --site instead.")
    if method == "lateration" and survey is None:
        raise InputError(
            "The path-loss regression needs a survey: readings with x and y columns, or --truth."
        )
    if survey:
        # A surveyor stands still, so a GP kernel is left to be fitted to the tracked traffic.
        return Model(method=method, site=site, path_loss=_path_loss(survey, layout))
    gp = fit_gp(readings)
    if gp.signal_db2 < _STILL_SIGNAL_DB2:
        raise InputError(
            "These signals hardly change over time, so they cannot teach the GP how a moving "
            "device's do. Calibrate on traffic that moves, or track without a model."
        )
    return Model(method=method, site=site, gp=gp)


def learn_fingerprints(
    method: MethodName, site: Site, floor_ids: tuple[str, ...], survey: Survey
) -> Model:
    """Return a model that needs no anchor's position."""
    known = fingerprints_of(survey)
    survey_map = SurveyMap(
        anchor_ids=survey.readings.anchor_ids, floor_ids=floor_ids, fingerprints=known
    )
    survey_map, error = survey_map.tuned()
    model = Model(method=method, site=site.without_devices(), survey=survey_map)
    if method == "forest":
        return replace(model, forest=SingleForest.fit(known))
    if method == "compound":
        return replace(model, compound=CompoundForest.fit(known))
    if not len(error):
        log.warning("The survey covers one place, so every scan will be put there.")
    elif method == "bayes":
        return replace(model, held_out=HeldOut.of(len(survey_map.places.xy), error))
    return model


def _bayes(
    model: Model, layout: Layout, readings: Readings, survey: Survey | None, p: Parameters
) -> Model:
    hmm = watched(model.hmm(layout, p), [readings])
    if survey is None:
        return replace(model, signal=taught(hmm, readings).signal.model.aged(p))
    hmm, places, error_m = surveyed(hmm, survey)
    with suppress(InputError):  # The regression is a bonus, for use with other methods.
        model = replace(model, path_loss=_regression(survey, layout))
    signal, held_out = hmm.signal, HeldOut.of(places, error_m)
    return replace(model, signal=signal.model, radio_map=signal.radio_map, held_out=held_out)


def _regression(survey: Survey, layout: Layout) -> PathLoss:
    readings = survey.readings
    distance_m = layout.distance_m(survey.xy, survey.floor, readings.anchor)
    return PathLoss.fit(distance_m, readings.rssi, readings.anchor, layout.anchor_ids)


def _path_loss(survey: Survey, layout: Layout) -> PathLoss:
    path_loss = _regression(survey, layout)
    if unfitted := [anchor for anchor in layout.anchor_ids if anchor not in path_loss.anchors]:
        log.warning(
            f"The survey gives no path loss of their own for {', '.join(map(repr, unfitted))}: "
            "heard over too few distances, or not falling with distance. They use the site's."
        )
    return path_loss
