"""A site together with the radio truth that no tracker is told, drawn from a seed."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from radiofix.errors import InputError
from radiofix.kernels.arrays import Floats, Ints, Singles
from radiofix.kernels.compiled import kernel
from radiofix.simulation.radio import STORE_WIFI, Radio, obstruction_db
from radiofix.site.layout import Layout
from radiofix.site.schema import Site

_MARGIN_M = 6.0  # Farther outside, the map's rim stands in.
_MAP_VALUES = 1_000_000
_CELL_RANGE_M = (0.25, 2.0)
_CLEAR_VIEW_M = 4.0  # Little can shadow a link much shorter than this.
_NEAREST_M = 0.3


class Draw(IntEnum):
    """Each has its own random numbers, so that asking for more people changes nothing else."""

    SITE = 1
    RADIO = 2
    ROADMAP = 3
    SURVEY = 4
    VISITOR = 5
    PASSER = 6
    ROUTE = 7


def generator(seed: int, draw: Draw, index: int = 0) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number, 0 or more.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(draw), index)))


@dataclass(frozen=True, slots=True, kw_only=True)
class World:
    layout: Layout
    radio: Radio
    gain_db: Floats  # (anchors,)
    sensitivity_dbm: Floats  # (anchors,)
    place_db: Singles  # (floors, columns, rows, anchors): shadowing less obstruction
    origin_xy: Floats
    cell_m: float

    @classmethod
    def from_site(cls, site: Site, seed: int = 0, radio: Radio = STORE_WIFI) -> Self:
        """Draw the anchors' gains and each one's map of shadowing, for any site with anchors."""
        layout, rng = Layout.of(site), generator(seed, Draw.RADIO)
        floors, anchors = len(layout.floor_ids), len(layout.anchor_ids)
        gain_db = rng.normal(0, radio.gain_spread_db, anchors)
        # A gain shifts the number that an anchor reports, and its floor along with it.
        sensitivity_dbm = rng.normal(radio.sensitivity_dbm + gain_db, radio.sensitivity_spread_db)

        origin = layout.bounds[:, :2].min(axis=0) - _MARGIN_M
        extent = layout.bounds[:, 2:].max(axis=0) + _MARGIN_M - origin
        cell_m = np.clip(np.sqrt(extent.prod() * floors * anchors / _MAP_VALUES), *_CELL_RANGE_M)
        columns, rows = np.ceil(extent / cell_m).astype(int) + 1
        xy = np.ascontiguousarray(origin + cell_m * np.indices((columns, rows)).reshape(2, -1).T)

        place_db = np.empty((floors, len(xy), anchors), np.float32)
        for floor in range(floors):
            field = _rough_fields((columns, rows, anchors), radio.shadow_length_m / cell_m, rng)
            distance_m = _distance_m(layout, xy, np.full(len(xy), floor))
            spread_db = -radio.shadow_spread_db * np.expm1(-distance_m / _CLEAR_VIEW_M)
            place_db[floor] = spread_db * field.reshape(-1, anchors)
            place_db[floor] -= obstruction_db(layout, radio, xy, floor)
        return cls(
            layout=layout,
            radio=radio,
            gain_db=gain_db,
            sensitivity_dbm=sensitivity_dbm,
            place_db=place_db.reshape(floors, columns, rows, anchors),
            origin_xy=origin,
            cell_m=float(cell_m),
        )

    @property
    def site(self) -> Site:
        return self.layout.site

    def level_dbm(self, xy: Floats, floor: Ints) -> Singles:
        """Return the level that belongs to each place, before body and fading: (n, anchors)."""
        level = np.log10(_distance_m(self.layout, xy, floor))
        level *= np.float32(-10 * self.radio.exponent)
        level += (self.radio.one_metre_dbm + self.gain_db).astype(np.float32)

        last = np.array(self.place_db.shape[1:3]) - 1
        cells = np.clip((xy - self.origin_xy) / self.cell_m, 0, last - 1e-6)
        _add_bilinear(level, self.place_db, cells, floor)
        return level


@kernel
def _add_bilinear(total: Singles, maps: Singles, cells: Floats, floor: Ints) -> None:
    for i in range(len(total)):
        column, row = int(cells[i, 0]), int(cells[i, 1])
        for c in range(column, column + 2):
            for r in range(row, row + 2):
                share = np.float32((1 - abs(cells[i, 0] - c)) * (1 - abs(cells[i, 1] - r)))
                corner, out = maps[floor[i], c, r], total[i]
                for anchor in range(len(out)):
                    out[anchor] += share * corner[anchor]


def _distance_m(layout: Layout, xy: Floats, floor: Ints) -> Singles:
    """Return (n, anchors) in single precision, which is far quicker than `Layout.distance_m`."""
    centre = layout.anchor_xyz.mean(axis=0)  # Map coordinates would not fit in single precision.
    devices = (np.column_stack((xy, layout.device_z[floor])) - centre).astype(np.float32)
    anchors = (layout.anchor_xyz - centre).astype(np.float32)
    squared = sum(np.subtract.outer(devices[:, k], anchors[:, k]) ** 2 for k in range(3))
    distance: Singles = np.maximum(np.sqrt(squared), np.float32(_NEAREST_M))
    return distance


def _rough_fields(
    shape: tuple[int, int, int], length_cells: float, rng: np.random.Generator
) -> Singles:
    """Return fields of unit variance whose correlation falls as exp(-distance / length)."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    amplitude = (1 + (2 * np.pi * frequency * length_cells) ** 2) ** -0.75
    amplitude /= np.sqrt(np.mean(amplitude**2))
    spectrum = np.fft.rfft2(rng.standard_normal(shape, np.float32), axes=(0, 1))
    spectrum *= amplitude[:, : spectrum.shape[1], None]
    return np.fft.irfft2(spectrum, shape[:2], axes=(0, 1)).astype(np.float32, copy=False)
