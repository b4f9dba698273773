"""A site as its user describes it: floors, anchors, zones and named devices.

Lengths may be given in any `units`; a validated site holds metres.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from radiofix.data.ids import id_key, tidy
from radiofix.errors import suggestion

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
_SPELLED_UNITS = {"centim": "cm", "millim": "mm", "feet": "ft", "foot": "ft"}
_LENGTH_FIELDS = {"device_height", "elevation", "x", "y", "z", "bounds"}
_SHAPE_FIELDS = {"outline", "obstacles", "walls", "stairs"}

Point = tuple[float, float]


def _enclosing_area(ring: tuple[Point, ...]) -> tuple[Point, ...]:
    if shapely.MultiPoint(ring).convex_hull.area == 0:
        raise ValueError("its corners enclose no area")
    return ring


def _known_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        spelled = {known.lower(): known for known in available_timezones()}
        if known := spelled.get(name.lower().replace(" ", "_")):
            return known
        raise ValueError(f"{name!r} is no time zone; use a name like 'Europe/Paris'") from None
    return name


Id = Annotated[str, Field(min_length=1)]
FloorId = Annotated[str, AfterValidator(tidy), Field(min_length=1)]
Line = Annotated[tuple[Point, ...], Field(min_length=2)]
Ring = Annotated[tuple[Point, ...], Field(min_length=3), AfterValidator(_enclosing_area)]


class _Part(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )


class PlanImage(_Part):
    """A picture of a floor, stretched over `bounds`: left, bottom, right, top."""

    file: str
    bounds: tuple[float, float, float, float]


class Floor(_Part):
    id: FloorId
    outline: Ring
    elevation: float | None = None
    obstacles: tuple[Ring, ...] = ()
    walls: tuple[Line, ...] = ()
    stairs: tuple[Ring, ...] = ()
    image: PlanImage | None = None


class Anchor(_Part):
    """A fixed radio, listening or sending. `z` is its height above its floor."""

    id: Id
    x: float
    y: float
    z: float | None = None
    floor: FloorId | None = None


class Zone(_Part):
    id: Id
    outline: Ring
    floor: FloorId | None = None


class Device(_Part):
    """One of the site's own devices."""

    id: Id
    name: str | None = None


class Site(_Part):
    name: str | None = None
    units: Literal["m", "cm", "mm", "ft"] = "m"
    timezone: Annotated[str, AfterValidator(_known_timezone)] = "UTC"
    device_height: float | None = None
    north: float = 0.0
    floors: tuple[Floor, ...] = ()
    anchors: tuple[Anchor, ...] = ()
    zones: tuple[Zone, ...] = ()
    devices: tuple[Device, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _in_metres(cls, fields: Any) -> Any:
        units = fields.get("units") if isinstance(fields, dict) else None
        if units == "m" or not (factor := metres_in(str(units))):
            return fields
        return _scaled(fields, factor, is_length=False) | {"units": "m"}

    @model_validator(mode="before")
    @classmethod
    def _without_version(cls, fields: Any) -> Any:
        """The service gives a site with its version, which says nothing of the site itself."""
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if key != "version"}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_distinct("floors", (floor.id for floor in self.floors))
        _require_distinct("anchors", (anchor.id for anchor in self.anchors))
        _require_distinct("zones", (zone.id for zone in self.zones))
        _require_distinct("devices", (device.id for device in self.devices))
        floors = self.floor_ids
        parts: tuple[Anchor | Zone, ...] = (*self.anchors, *self.zones)
        for part in parts:
            label = f"{type(part).__name__.lower()} {part.id!r}"
            if part.floor is None and len(floors) > 1:
                raise ValueError(f"{label} needs a floor, since the site has several")
            if part.floor is not None and part.floor not in floors:
                raise ValueError(
                    f"{label} is on floor {part.floor!r}, which the site lacks."
                    + suggestion(part.floor, floors)
                )
        return self

    def without_devices(self) -> Self:
        return self.model_copy(update={"devices": ()})

    @property
    def floor_ids(self) -> tuple[str, ...]:
        """The floors from the bottom up: those described, else those that anchors name."""
        if self.floors:
            return tuple(floor.id for floor in self.floors)
        return bottom_up(anchor.floor for anchor in self.anchors if anchor.floor)


def metres_in(unit: str) -> float | None:
    """Return the length of a unit, however it is spelled."""
    word = re.sub(r"met(?:er|re)s?$", "m", unit.strip().lower())
    return METRES_PER_UNIT.get(_SPELLED_UNITS.get(word, word))


def bottom_up(floor_ids: Iterable[str]) -> tuple[str, ...]:
    """Order floors by number if they are numbers, and else as they came."""
    named = dict.fromkeys(floor_ids)
    try:
        return tuple(sorted(named, key=float)) or ("0",)
    except ValueError:
        return tuple(named)


def _require_distinct(kind: str, ids: Iterable[str]) -> None:
    keys = [*map(id_key, ids)]
    for key, count in Counter(keys).items():
        if count > 1:
            # A device's id may be a secret key.
            named = f"of #{keys.index(key) + 1}" if kind == "devices" else repr(key)
            raise ValueError(f"{count} {kind} have the id {named}")


def _scaled(value: Any, factor: float, *, is_length: bool) -> Any:
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, dict):
        lengths = _LENGTH_FIELDS | _SHAPE_FIELDS
        return {k: _scaled(v, factor, is_length=k in lengths) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_scaled(item, factor, is_length=is_length) for item in value]
    if not is_length:
        return value
    try:
        return round(float(value) * factor, 9)
    except (TypeError, ValueError):
        return value  # Validation names the field.
