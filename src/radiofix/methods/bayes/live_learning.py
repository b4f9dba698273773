"""What the live tracker learns between epochs: which anchors work, and the signal model."""

import numpy as np

from radiofix.core.arrays import Floats, owners_of
from radiofix.methods.bayes.stage import Stage
from radiofix.radio.anchor_watch import AnchorWatch, activity
from radiofix.radio.ticks import Ticks, join, take
from radiofix.radio.visits import Visits

StayKey = tuple[str, float]  # the device, and the time of the stay's first reading

_TICKS_AN_EPOCH = 2000
_VISITS_TO_A_PLACE = 4
# Refit when the visits have grown by this share, so that early lessons come quickly and later
# ones cost little; but at least once in so many visits.
_GROWTH_TO_REFIT, _MOST_BETWEEN_FITS = 0.2, 20_000


class LiveLearner:
    def __init__(self, stage: Stage) -> None:
        self.watch = AnchorWatch(stage.layout)
        self.model, self.field = stage.prior, stage.field(stage.prior)
        self._stage = stage
        self._batches: list[tuple[Ticks, list[StayKey], Floats]] = []
        self._visits: Visits | None = None
        self._seen = self._seen_at_fit = 0

    def note(self, ticks: Ticks, keys: list[StayKey], estimates: Floats) -> None:
        self._batches.append((ticks, keys, estimates))

    def close_epoch(self) -> None:
        if not self._batches:
            return
        batches, self._batches = self._batches, []
        ticks, estimates = join([b[0] for b in batches]), np.concatenate([b[2] for b in batches])
        keys = [key for _, own, _ in batches for key in own]
        rank = {key: i for i, key in enumerate(sorted(set(keys)))}
        stay = np.array([rank[key] for key in keys])[owners_of(ticks.stays)]
        whole = ticks.time % 1 == 0
        links = np.repeat(whole, np.diff(ticks.starts))
        (epoch,) = activity(
            np.zeros(links.sum(), np.int64), ticks.anchor[links], ticks.level[links],
            ticks.readings[links], (1, len(self.watch.status)),
        )  # fmt: skip
        status = self.watch.update(epoch)

        rows = np.flatnonzero(whole & (stay % (whole.sum() // _TICKS_AN_EPOCH + 1) == 0))
        rows = rows[np.argsort(stay[rows], kind="stable")]
        statuses = np.broadcast_to(status, (len(rows), len(status)))
        self._learn(self._stage.visits(take(ticks, rows, stay[rows]), estimates[rows], statuses))

    def _learn(self, visits: Visits) -> None:
        self._seen += len(visits)
        if self._visits:
            most = self._stage.most_visits
            visits = self._visits.followed_by(visits, most=most, most_per_place=_VISITS_TO_A_PLACE)
        self._visits = visits
        if self._seen - self._seen_at_fit > min(
            _GROWTH_TO_REFIT * self._seen_at_fit, _MOST_BETWEEN_FITS
        ):
            model = self._stage.refit(visits, self.model, steps=2)
            self.model, self.field, self._seen_at_fit = model, self._stage.field(model), self._seen
