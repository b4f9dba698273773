"""What calibration has learned of a site."""

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Self

import numpy as np
from pydantic import ConfigDict

from radiofix.data.ids import Labels
from radiofix.errors import counted, log
from radiofix.fingerprints.compound import CompoundForest
from radiofix.fingerprints.forest import SingleForest
from radiofix.fingerprints.survey_map import SurveyMap
from radiofix.io.files import FilePath
from radiofix.io.model_file import load_object, save_object
from radiofix.kernels.arrays import Codes, Floats
from radiofix.lateration.gp import ExponentialGP
from radiofix.lateration.regression import PathLoss
from radiofix.pdr.odometer import Stride
from radiofix.site.layout import Layout
from radiofix.site.mistakes import require_no_mistake
from radiofix.site.schema import Anchor, Site
from radiofix.tracker.calibration.radio_map import RadioMap
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.parameters import DEFAULTS, Parameters
from radiofix.tracker.signal_model import SignalModel

MethodName = Literal["bayes", "lateration", "gp", "centroid", "knn", "forest", "compound"]
SURVEY_METHODS = ("knn", "forest", "compound")
FEWEST_OF_A_KIND = 3  # anchors, for positions and fingerprints to be used together
_MOVED_M = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldOut:
    """The error at surveyed places, each tracked by a model that was made without it."""

    places: int
    mean_m: float
    p90_m: float

    @classmethod
    def of(cls, places: int, error_m: Floats) -> Self | None:
        if not len(error_m):
            return None
        return cls(
            places=places, mean_m=float(error_m.mean()), p90_m=float(np.quantile(error_m, 0.9))
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """A site without its devices, the method to use on it, and what was learned."""

    __pydantic_config__ = ConfigDict(
        extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    method: MethodName
    site: Site
    path_loss: PathLoss | None = None
    gp: ExponentialGP | None = None
    signal: SignalModel | None = None
    radio_map: RadioMap | None = None
    survey: SurveyMap | None = None
    forest: SingleForest | None = None
    compound: CompoundForest | None = None
    stride: Stride | None = None
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        anchors, floors = len(self.site.anchors), len(self.site.floor_ids)
        if self.signal and len(self.signal.level_dbm) != anchors:
            raise ValueError("the signal model is for other anchors")
        known = self.radio_map
        if known and (len(known.mean_db), known.shape[0]) != (anchors, floors):
            raise ValueError("the radio map is for other anchors or floors")

        for part in (self.forest, self.compound):
            if part and not (self.survey and part.anchors == len(self.survey.anchor_ids)):
                raise ValueError("the forest is for other anchors")

    @property
    def anchor_ids(self) -> tuple[str, ...]:
        """Those that are tracked by their positions, and then the survey's."""
        return (*(a.id for a in self._placed()), *(self.survey.anchor_ids if self.survey else ()))

    @property
    def stride_or_default(self) -> Stride:
        return self.stride or Stride(north_deg=self.site.north)

    def _placed(self) -> tuple[Anchor, ...]:
        """Beside a survey, anchors count by their positions if it lacks enough of them."""
        if not self.survey:
            return self.site.anchors
        surveyed = _indices(tuple(a.id for a in self.site.anchors), self.survey.anchor_ids) >= 0
        others = tuple(compress(self.site.anchors, ~surveyed))
        return others if len(others) >= FEWEST_OF_A_KIND else ()

    def used_by(self, method: MethodName) -> Self:
        """Return the model as a method sees it. Only the default joins positions and a survey."""
        if method == "bayes" or not (self.survey and self._placed()):
            return self
        if method in SURVEY_METHODS:
            site = self.site.model_copy(update={"anchors": ()})
            return replace(self, site=site, signal=None, radio_map=None)
        return replace(self, survey=None, forest=None, compound=None)

    def layout(self) -> Layout:
        """Return the layout to track on. A model of a mistaken site opens, but cannot track."""
        site, known = self.site.model_copy(update={"anchors": self._placed()}), self.survey
        places = (known.places.xy, Labels(known.floor_ids, known.places.floor)) if known else None
        require_no_mistake(layout := Layout.of(site, places))
        return layout

    def hmm(self, layout: Layout, p: Parameters = DEFAULTS, *, live: bool = False) -> Hmm:
        fits = len(layout.anchor_ids) == len(self.site.anchors)
        signal, radio_map = (self.signal, self.radio_map) if fits else (None, None)
        return Hmm.of(
            layout, signal=signal, radio_map=radio_map, survey=self.survey, live=live, p=p
        )

    def save(self, path: FilePath) -> None:
        save_object(path, replace(self, site=self.site.without_devices()))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        return load_object(path, cls)

    def for_site(self, site: Site) -> Self:
        """Return the model on another version of its site, less what it knew of moved anchors."""
        if self.survey and not (self.signal and site.anchors):
            return replace(self, site=site, signal=None, radio_map=None)
        old, new = Layout.of(self.site), Layout.of(site)
        anchor = _indices(new.anchor_ids, old.anchor_ids)
        floor = _indices(new.floor_ids, old.floor_ids)
        if len(old.floor_ids) == len(new.floor_ids) == 1:
            floor[0] = 0
        moved = [
            i
            for i, was in enumerate(anchor)
            if was >= 0 and math.dist(old.anchor_xyz[was], new.anchor_xyz[i]) > _MOVED_M
        ]
        if moved:
            log.warning(
                f"Moved since calibration: {', '.join(repr(new.anchor_ids[i]) for i in moved)}. "
                "What the model learned of those anchors is not used."
            )
        anchor[moved] = -1
        new_ids = {
            old.anchor_ids[was]: new.anchor_ids[i] for i, was in enumerate(anchor) if was >= 0
        }
        return replace(
            self,
            site=site,
            path_loss=self.path_loss and self.path_loss.keeping(new_ids),
            signal=self.signal and self.signal.for_anchors(anchor),
            radio_map=self.radio_map and self.radio_map.rearranged(anchor, floor),
        )

    def __str__(self) -> str:
        parts = [f"A {self.method} model."]
        if self.signal:
            parts.append(_signal_summary(self.signal, self.radio_map))
        elif self.path_loss:
            parts.append(str(self.path_loss))
        if known := self.survey:
            parts.append(
                f"{len(known.fingerprints.xy):,} scans of {len(known.anchor_ids):,} anchors, at "
                f"{len(known.places.xy):,} places on {counted(len(known.floor_ids), 'floor')}."
            )
        if self.stride:
            parts.append(
                f"Steps are {self.stride.scale:.2f} times as long as measured, and north is "
                f"{self.stride.north_deg:.0f} degrees clockwise from +y."
            )
        if self.gp:
            parts.append(
                f"GP: length scale {self.gp.scale_s:.1f} s, signal {self.gp.signal_db2:.1f} dB², "
                f"noise {self.gp.noise_db2:.1f} dB²."
            )
        if held := self.held_out:
            parts.append(
                f"On {held.places:,} held-out places: mean error {held.mean_m:.2f} m, "
                f"90% within {held.p90_m:.2f} m."
            )
        return "\n".join(parts)


def _indices(names: tuple[str, ...], known: tuple[str, ...]) -> Codes:
    return Labels.each(names).codes_in(known)


def _signal_summary(signal: SignalModel, radio_map: RadioMap | None) -> str:
    text = (
        f"Path-loss exponent {signal.exponent.mean():.2f}; anchors differ by "
        f"{signal.level_dbm.std():.1f} dB; fading {math.sqrt(signal.fading_db2):.1f} dB; "
        f"unmapped shadowing {math.sqrt(signal.shadow_db2):.1f} dB."
    )
    return f"{text}\nThe radio map's shadows reach {radio_map.scale_m:g} m." if radio_map else text
