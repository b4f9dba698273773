"""The HTTP calls."""

import asyncio
import io
import json
import math
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import (
    FileResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from fastapi.staticfiles import StaticFiles

from radiofix.errors import InputError
from radiofix.io.output import gathered, write_table
from radiofix.service import bodies, health, site_calls
from radiofix.service.data_folder import DAMAGE_FILE
from radiofix.service.engine import Engine
from radiofix.service.errors import Overloaded, StoreFailed
from radiofix.service.guards import Gate, RateLimit, bounded_body
from radiofix.service.mqtt import Bridge
from radiofix.service.store import Kind

_STATIC = Path(__file__).with_name("static")
_STATUS = {InputError: 422, Overloaded: 429, StoreFailed: 507}
_COLUMNS = {
    "readings": ("time", "device", "anchor", "rssi"),
    "tracks": ("time", "device", "x", "y", "floor", "radius", "zone", "silence"),
}
_ROWS_A_PART = 50_000
_POLL_S, _KEEP_ALIVE_POLLS = 0.02, 500

RawBody = Annotated[bytes, Depends(bounded_body)]
From = Annotated[float | datetime | None, Query(alias="from")]


def create_app(
    engine: Engine,
    *,
    token: str,
    site_path: Path | None,
    bridge: Bridge | None,
    is_stopping: Callable[[], bool] = lambda: False,
) -> FastAPI:
    app = FastAPI(title="radiofix", version=version("radiofix"), docs_url=None, redoc_url=None)
    app.add_middleware(Gate, token=token)
    app.mount("/static", StaticFiles(directory=_STATIC), name="static")
    app.include_router(site_calls.router(engine, site_path))
    rate = RateLimit()
    for kind in _STATUS:
        app.add_exception_handler(kind, _refusal)

    @app.post(
        "/v1/readings", openapi_extra=_takes({"type": "array", "items": bodies.READING_SCHEMA})
    )
    def add_readings(body: RawBody) -> dict[str, int]:
        """Store and track readings. A 2xx reply means that they are on disk."""
        rows = bodies.readings_in(body, engine.site.timezone)
        rate.admit(len(rows))
        engine.submit(rows)
        return {"stored": len(rows)}

    @app.get("/v1/readings", response_class=StreamingResponse)
    def readings(first: From = None, to: float | datetime | None = None) -> Response:
        """Stored readings as CSV, which `radiofix track` reads."""
        return _csv(engine, "readings", first, to)

    @app.get("/v1/tracks", response_class=StreamingResponse)
    def tracks(first: From = None, to: float | datetime | None = None) -> Response:
        """The history of positions as CSV."""
        return _csv(engine, "tracks", first, to)

    @app.get("/v1/positions")
    def positions() -> Response:
        """Each present device's latest track row."""
        return JSONResponse(engine.positions)

    @app.get("/v1/stream", response_class=StreamingResponse)
    def stream() -> Response:
        """Server-sent events, each the array of positions. A slow reader skips to the latest."""
        return StreamingResponse(_events(engine, is_stopping), media_type="text/event-stream")

    @app.post("/v1/marks", openapi_extra=_takes(bodies.Mark.model_json_schema()))
    def add_mark(body: RawBody) -> dict[str, int | float]:
        """This device is here now: a survey point. Sent twice, it is stored once."""
        mark, is_new = engine.mark(**bodies.parsed(bodies.MARK, body).model_dump())
        return {"stored": int(is_new), "id": mark.id, "time": mark.time}

    @app.get("/v1/marks")
    def marks() -> list[dict[str, Any]]:
        """Every mark, oldest first, with its device's name and the number of its readings."""
        names = engine.names.shown
        return [
            mark.fields() | {"name": names.get(mark.device), "readings": len(mark.readings)}
            for mark in engine.marks.current()
        ]

    @app.delete("/v1/marks/{id}")
    def remove_mark(id: int) -> dict[str, int]:
        """Take back one mark."""
        return {"deleted": engine.marks.remove(lambda mark: mark.id == id)}

    @app.delete("/v1/marks")
    def remove_marks(first: Annotated[float | datetime, Query(alias="from")]) -> dict[str, int]:
        """Take back everyone's marks made since a time."""
        return {"deleted": engine.marks.remove(lambda mark: mark.time >= _seconds(first, math.inf))}

    @app.post("/v1/calibrate")
    def calibrate() -> dict[str, str | list[int]]:
        """Learn from the marks, and from what anchors hear of one another."""
        lesson = engine.recalibrate()
        return {"summary": str(lesson), "unused_marks": list(lesson.left_out)}

    @app.get("/v1/status")
    def status() -> dict[str, Any]:
        """The clock, each anchor's health, the calibration, and any damage to the data."""
        return health.status(engine)

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> str:
        return health.metrics(engine, bridge.counts if bridge else {})

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        if not engine.healthy:
            raise HTTPException(503, "Tracking has stopped. Readings are still stored.")
        if bridge and not bridge.healthy:
            raise HTTPException(503, "MQTT readings are no longer stored. Restart the service.")
        if damage := engine.folder.damage():
            advice = f"The rest is served. Delete {DAMAGE_FILE} in the data folder to clear this."
            raise HTTPException(503, " ".join([*damage, advice]))
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    return app


def _takes(schema: dict[str, Any]) -> dict[str, Any]:
    """Describe a body that is read by hand, so that its size is bounded before it is parsed."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _refusal(request: Request, error: Exception) -> Response:
    status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
    return JSONResponse(
        {"detail": str(error)}, status, None if status == 422 else {"Retry-After": "1"}
    )


def _csv(
    engine: Engine, kind: Kind, first: float | datetime | None, last: float | datetime | None
) -> Response:
    def text() -> Iterator[bytes]:
        columns = _COLUMNS[kind]
        yield f"{','.join(columns)}\n".encode()
        parts = engine.store.read(kind, _seconds(first, -math.inf), _seconds(last, math.inf))
        for rows in gathered((_with_columns(part, columns) for part in parts), _ROWS_A_PART):
            yield _without_header(rows)

    return StreamingResponse(text(), media_type="text/csv")


def _with_columns(rows: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    """Rows that were stored before a column of numbers existed have it empty."""
    if tuple(rows.columns) == names:
        return rows
    return rows.select(n if n in rows else pl.lit(None, pl.Float64).alias(n) for n in names)


def _without_header(rows: pl.DataFrame) -> bytes:
    write_table([rows], buffer := io.BytesIO())
    return buffer.getvalue().partition(b"\n")[2]


def _seconds(time: float | datetime | None, default: float) -> float:
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return default if time is None else time


async def _events(engine: Engine, is_stopping: Callable[[], bool]) -> AsyncIterator[str]:
    sent, polls = None, 0
    while engine.healthy and not is_stopping():
        if engine.positions is not sent or polls > _KEEP_ALIVE_POLLS:
            sent, polls = engine.positions, 0
            yield f"data: {json.dumps(sent, separators=(',', ':'))}\n\n"
        polls += 1
        await asyncio.sleep(_POLL_S)
