"""Sniffers' clocks, compared through the packets that several of them heard.

Each pair of anchors votes for the gap between its clocks. The best-supported gaps join the anchors
into groups, and one robust least-squares fit then gives every clock an offset and a drift.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from radiofix.clocks.matches import NEAR_S, Matches, link_clocks, shared_packets
from radiofix.errors import counted, log
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints

NOTABLE_S = 1.0
NEVER_SET_S = 1e9  # A clock before 2001, beside one after it, has counted from 1970.
_USUAL_DRIFT, _LARGEST_DRIFT = 1e-4, 1e-2
_SCALES_S = 2.0 * 0.4 ** np.arange(9)
_ONE_PACKET_S = 0.1
_MATCHES_ABOUT, _RIGHT_SHARE = 16, 0.25
_NAMED = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Clocks:
    """For each anchor, how far ahead of the common clock it is: offset + drift * (t - centre)."""

    offset_s: Floats
    drift: Floats  # Seconds a second.
    centre_s: Floats  # The middle of its shared packets, by its own clock.
    reach_s: Floats  # How far these lie to either side.
    estimated: Bools  # False where it shares too little, and is left as it is.
    # For a clock that was wrong only at times: when it became right and wrong, by turns.
    right: dict[int, Floats] = field(default_factory=dict)

    def offset_at(self, anchor: int | Codes, time: float | Floats) -> Floats:
        """Return how many seconds ahead an anchor is when its own clock shows `time`."""
        # A drift seen for a minute says little about the next day.
        limit_s = 3 * self.reach_s[anchor]
        since_s = np.clip(time - self.centre_s[anchor], -limit_s, limit_s)
        return np.asarray(self.offset_s[anchor] + self.drift[anchor] * since_s)

    def corrected(self, time: Floats, anchor: Codes) -> Floats:
        """Return the times by the common clock."""
        if not self.estimated.any():
            return time
        offset_s = self.offset_at(anchor, time)
        for own, edges in self.right.items():
            offset_s[(anchor == own) & (np.searchsorted(edges, time) % 2 == 1)] = 0
        return time - offset_s

    @property
    def worst_s(self) -> Floats:
        """Each anchor's largest offset while it shared packets, with its sign."""
        return self.offset_s + np.copysign(self.drift * self.reach_s, self.offset_s)

    def warn(self, anchor_ids: Sequence[str]) -> None:
        """Name the clocks that were furthest out, in one warning."""
        worst_s = self.worst_s
        out = [i for i in np.argsort(-np.abs(worst_s)) if abs(worst_s[i]) > NOTABLE_S]
        if not out:
            return
        named = ", ".join(
            f"{anchor_ids[i]!r} was {abs(worst_s[i]):,.1f} s "
            + ("ahead" if worst_s[i] > 0 else "behind")
            for i in out[:_NAMED]
        )
        others = f", and {counted(len(out) - _NAMED, 'other')} less" if out[_NAMED:] else ""
        log.warning(f"Corrected clocks from the packets that anchors share: {named}{others}.")


def estimate_clocks(
    time: Floats, device: Codes | Ints, anchor: Codes, packet: Ints, anchors: int
) -> Clocks:
    """Compare the clocks of anchors 0 to `anchors - 1`, from readings in any order.

    The common clock of each group of linked anchors is that of its median one; of two, the first.
    """
    offset_s, drift, centre_s, reach_s = np.zeros((4, anchors))
    estimated = np.zeros(anchors, bool)
    if anchors > 1:
        shared = shared_packets(time, device, anchor, packet, anchors)
        heard = np.bincount(anchor[packet >= 0], minlength=anchors)
        group, offset_s, matches = link_clocks(shared, heard)
        estimated = np.bincount(group)[group] > 1
    if estimated.any():
        first_s, last_s = np.where(estimated, np.inf, 0.0), np.where(estimated, -np.inf, 0.0)
        for side, side_time in ((matches.a, matches.time_a), (matches.b, matches.time_b)):
            np.minimum.at(first_s, side, side_time)
            np.maximum.at(last_s, side, side_time)
        centre_s, reach_s = (first_s + last_s) / 2, (last_s - first_s) / 2
        offset_s, drift = _fitted(matches, offset_s, centre_s)
        for label in np.unique(group[estimated]):
            own = group == label
            offset_s[own], drift[own] = _against_median(
                offset_s[own], drift[own], centre_s[own], reach_s[own].max()
            )
    clocks = Clocks(
        offset_s=offset_s, drift=drift, centre_s=centre_s, reach_s=reach_s, estimated=estimated
    )
    return replace(clocks, right=_right_as_stamped(clocks, shared)) if estimated.any() else clocks


def _right_as_stamped(clocks: Clocks, matches: Matches) -> dict[int, Floats]:
    """Find where a corrected clock agreed with the others as it stood, as before it stepped."""
    from scipy.ndimage import uniform_filter1d

    anchor = np.concatenate((matches.a, matches.b)).astype(np.int32)
    stamped = np.concatenate((matches.time_a, matches.time_b))
    corrected = clocks.corrected(stamped, anchor)
    others = np.roll(corrected, len(matches.a))
    was_right = np.abs(stamped - others) < _ONE_PACKET_S
    moved = np.abs(corrected - stamped) > 2 * _ONE_PACKET_S
    telling = moved & (was_right | (np.abs(corrected - others) < _ONE_PACKET_S))
    right = {}
    for own in np.flatnonzero(np.bincount(anchor, moved & was_right) > 1).tolist():
        rows = np.flatnonzero(telling & (anchor == own))
        rows = rows[np.argsort(stamped[rows])]
        # Among its neighbours in time, since an id can repeat at the same moment by chance.
        share = uniform_filter1d(was_right[rows].astype(float), _MATCHES_ABOUT, mode="reflect")
        turns = np.flatnonzero(np.diff(share >= _RIGHT_SHARE, prepend=False))
        right[own] = np.append(-np.inf, stamped[rows])[turns]
    return right


def _fitted(matches: Matches, rough_s: Floats, centre_s: Floats) -> tuple[Floats, Floats]:
    """Reweighted least squares, at a scale that shrinks until only true matches count."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    a, b, anchors, ones = matches.a, matches.b, len(rough_s), np.ones(len(matches.a))
    # The unknowns are the offsets from `rough_s`, then the drifts in units of a usual one.
    since_a = (matches.time_a - centre_s[a]) * _USUAL_DRIFT
    since_b = (matches.time_b - centre_s[b]) * _USUAL_DRIFT
    values = np.column_stack([-ones, ones, -since_a, since_b]).ravel()
    columns = np.column_stack([a, b, anchors + a, anchors + b]).ravel()
    design = sparse.csr_array(
        (values, columns, np.arange(0, len(values) + 1, 4)), shape=(len(a), 2 * anchors)
    )
    across = design.T.tocsr()
    gap_s = matches.gap_s - (rough_s[b] - rough_s[a])
    prior = np.repeat([NEAR_S**-2, 1.0], anchors)
    unknowns = np.zeros(2 * anchors)
    for wider_s, scale_s in pairwise([NEAR_S, *_SCALES_S]):
        miss_s = np.abs(gap_s - design @ unknowns)
        close_s = miss_s[miss_s < 3 * wider_s]
        noise_s = max(scale_s, 2 * float(np.median(close_s)) if len(close_s) else wider_s)
        weight = matches.weight / (noise_s**2 + miss_s**2)  # Cauchy's loss.
        normal = across @ design.multiply(weight[:, None]).tocsr()
        # The small share of the diagonal keeps the matrix regular whatever the times are.
        normal = normal + sparse.diags_array(prior + 1e-13 * normal.diagonal())
        unknowns = spsolve(normal.tocsc(), across @ (weight * gap_s))
    drift = np.clip(unknowns[anchors:] * _USUAL_DRIFT, -_LARGEST_DRIFT, _LARGEST_DRIFT)
    return rough_s + unknowns[:anchors], drift


def _against_median(
    offset_s: Floats, drift: Floats, centre_s: Floats, reach_s: float
) -> tuple[Floats, Floats]:
    """Restate a group's clocks against the one that stays nearest to the others."""
    common_s = centre_s - offset_s
    middle_s = offset_s + drift * (np.median(common_s) - common_s)
    ends_s = middle_s + np.outer([-reach_s, reach_s], drift)

    def median_of(voters: Ints) -> int:
        apart_s = np.array([np.abs(ends_s[:, voters] - ends_s[:, [i]]).sum() for i in voters])
        return int(voters[np.argmax(apart_s <= apart_s.min() + 1e-4)])

    was_set = centre_s > NEVER_SET_S
    rough = median_of(np.flatnonzero(was_set | ~was_set.any()))
    # A clock that is far out has no vote, or it would move the median by one place.
    chosen = median_of(np.flatnonzero(np.abs(middle_s - middle_s[rough]) < NEAR_S))
    relative = (drift - drift[chosen]) / (1 - drift[chosen])
    gained_s = drift[chosen] / (1 - drift[chosen]) * (common_s - common_s[chosen])
    return offset_s - offset_s[chosen] - gained_s, relative
