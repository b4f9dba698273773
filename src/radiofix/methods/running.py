"""Run a method over all stays, on all cores."""

from radiofix.core.fixes import Fixes, Moments
from radiofix.core.parallel import in_parallel, shards
from radiofix.core.presence import Presence
from radiofix.core.readings import Readings
from radiofix.methods.protocol import Method
from radiofix.methods.smoothers import Smoother
from radiofix.methods.smoothing import smoothed

DEFAULT_INTERVAL_S = 1.0


def run(
    method: Method,
    readings: Readings,
    presence: Presence,
    asked: Moments | None,
    smoother: Smoother | None,
) -> Fixes:
    """Answer at the asked moments, or else at the method's own: each packet, or each second."""
    own = None
    if not method.per_packet and (smoother or not asked):
        own = presence.every(DEFAULT_INTERVAL_S)

    def locate(span: slice) -> Fixes:
        wanted = asked and asked.stays(span)
        if wanted and not smoother:
            return method.locate(readings.stays(span), wanted)
        fixes = method.locate(readings.stays(span), own and own.stays(span))
        if not smoother:
            return fixes
        return smoothed(fixes, wanted or fixes.moments, smoother, live=presence.live)

    rows = asked or own
    work = readings.starts + rows.starts if rows else readings.starts
    return Fixes.joined(in_parallel(locate, shards(work), label="Tracking"))
