"""What the HTTP calls take. A message names the bad row, but never repeats a device's address."""

from typing import Annotated, Any, TypeVar

import polars as pl
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from radiofix.errors import InputError
from radiofix.io.positions import read_times
from radiofix.io.tables.times import Dialect

Body = TypeVar("Body")
_CONFIG = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
_Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Metres = Annotated[float, Field(ge=-1e8, le=1e8)]


@with_config(_CONFIG)
class Reading(TypedDict):
    time: float | Annotated[str, StringConstraints(max_length=64)]
    device: _Id
    anchor: _Id
    rssi: float


class Mark(BaseModel):
    model_config = _CONFIG

    device: _Id
    x: _Metres
    y: _Metres
    floor: _Id | None = None


READING_SCHEMA = TypeAdapter(Reading).json_schema()
READINGS, MARK, OBJECT = TypeAdapter(list[Reading]), TypeAdapter(Mark), TypeAdapter(dict[str, Any])


def parsed(kind: TypeAdapter[Body], body: bytes) -> Body:
    try:
        return kind.validate_json(body)
    except ValidationError as failure:
        error = failure.errors(include_input=False)[0]
    steps = [f"row {step + 1}" if isinstance(step, int) else step for step in error["loc"][:2]]
    raise InputError(f"{', '.join(steps) or 'The body'}: {error['msg']}.")


def readings_in(body: bytes, timezone: str) -> pl.DataFrame:
    readings = parsed(READINGS, body)
    rows = pl.DataFrame(readings, {"device": pl.String, "anchor": pl.String, "rssi": pl.Float64})
    times = [reading["time"] for reading in readings]
    column = pl.Series(
        "time", times, pl.String if str in map(type, times) else pl.Float64, strict=False
    )
    seconds = read_times(column.to_frame(), Dialect(timezone=timezone)).time
    return rows.select(pl.Series("time", seconds), pl.all())
