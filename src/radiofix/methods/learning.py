"""What each method can learn, from a survey or from bare readings."""

from radiofix.core.errors import InputError, log
from radiofix.core.layout import Layout
from radiofix.core.readings import Readings, Survey
from radiofix.methods.model import MethodName, Model
from radiofix.radio.path_loss import PathLoss
from radiofix.radio.resampling import fit_gp

_STILL_SIGNAL_DB2 = 1.0


def learn(method: MethodName, layout: Layout, readings: Readings, survey: Survey | None) -> Model:
    site = layout.site.model_copy(update={"devices": ()})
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


def _path_loss(survey: Survey, layout: Layout) -> PathLoss:
    readings = survey.readings
    distance_m = layout.distance_m(survey.xy, survey.floor, readings.anchor)
    path_loss = PathLoss.fit(distance_m, readings.rssi, readings.anchor, layout.anchor_ids)
    if unfitted := [anchor for anchor in layout.anchor_ids if anchor not in path_loss.anchors]:
        log.warning(
            f"The survey gives no path loss of their own for {', '.join(map(repr, unfitted))}: "
            "heard over too few distances, or not falling with distance. They use the site's."
        )
    return path_loss
