"""What calibration has learned of a site."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from radiofix.core.errors import InputError, log
from radiofix.core.ids import Labels
from radiofix.core.layout import Layout
from radiofix.core.site import Site
from radiofix.formats.archive import read_archive, write_archive
from radiofix.formats.sources import FilePath
from radiofix.radio.gp import ExponentialGP
from radiofix.radio.path_loss import PathLoss

MethodName = Literal["lateration", "gp", "centroid"]
_MOVED_M = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """A site without its devices, the method to use on it, and what was learned."""

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: MethodName
    site: Site
    path_loss: PathLoss | None = None
    gp: ExponentialGP | None = None

    def save(self, path: FilePath) -> None:
        write_archive(path, TypeAdapter(Model).dump_python(self, mode="json"), {})

    @classmethod
    def load(cls, path: FilePath) -> Self:
        header, _ = read_archive(path)
        try:
            return TypeAdapter(cls).validate_python(header)
        except ValidationError as failure:
            error = failure.errors()[0]
        field = ".".join(map(str, error["loc"]))
        raise InputError(f"{path} is a damaged model: {field}: {error['msg']}.")

    def for_site(self, site: Site) -> Self:
        """Return the model on another version of its site, less what it knew of moved anchors."""
        old, new = Layout.of(self.site), Layout.of(site)
        rows = np.arange(len(old.anchor_ids), dtype=np.int32)
        kept, moved = {}, []
        for i, j in enumerate(Labels(old.anchor_ids, rows).codes_in(new.anchor_ids)):
            if j >= 0 and math.dist(old.anchor_xyz[i], new.anchor_xyz[j]) > _MOVED_M:
                moved.append(new.anchor_ids[j])
            elif j >= 0:
                kept[old.anchor_ids[i]] = new.anchor_ids[j]
        if moved:
            log.warning(
                f"Moved since calibration: {', '.join(map(repr, moved))}. "
                "What the model learned of those anchors is not used."
            )
        return replace(self, site=site, path_loss=self.path_loss and self.path_loss.keeping(kept))

    def __str__(self) -> str:
        lines = [f"A {self.method} model."]
        if self.path_loss:
            lines += ["", str(self.path_loss)]
        if self.gp:
            lines += [
                "",
                f"GP: length scale {self.gp.scale_s:.1f} s, signal {self.gp.signal_db2:.1f} dB², "
                f"noise {self.gp.noise_db2:.1f} dB².",
            ]
        return "\n".join(lines)
