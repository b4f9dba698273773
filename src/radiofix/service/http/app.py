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
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import (
    FileResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from radiofix.errors import InputError
from radiofix.io.output import gathered, write_table
from radiofix.service.engine import Engine
from radiofix.service.errors import Overloaded, StoreFailed, TryAgain
from radiofix.service.http import requests
from radiofix.service.http.requests import AccessControl, RateLimit, RawBody
from radiofix.service.http.site_routes import site_routes
from radiofix.service.http.status import metrics_of, status_of
from radiofix.service.site_editing.served_site import ServedSite
from radiofix.service.store.folder import DAMAGE_FILE
from radiofix.service.store.history import READINGS, TRACKS, Kind, Store, with_schema

_STATIC = Path(__file__).parents[1] / "static"
_STATUS = {InputError: 422, Overloaded: 429, StoreFailed: 507}
_READINGS_BODY = {"type": "array", "items": TypeAdapter(requests.Reading).json_schema()}
_ROWS_A_PART = 50_000
_POLL_S, _KEEP_ALIVE_POLLS = 0.02, 500

Time = float | datetime
From = Annotated[Time | None, Query(alias="from")]


def create_app(
    engine: Engine, site: ServedSite, token: str, *, is_stopping: Callable[[], bool]
) -> FastAPI:
    app = FastAPI(title="radiofix", version=version("radiofix"), docs_url=None, redoc_url=None)
    app.add_middleware(AccessControl, token=token)
    app.mount("/static", StaticFiles(directory=_STATIC), name="static")
    app.include_router(site_routes(site))
    rate = RateLimit()
    for kind in _STATUS:
        app.add_exception_handler(kind, _refusal)

    @app.post("/v1/readings", openapi_extra=_takes(_READINGS_BODY))
    def add_readings(body: RawBody) -> dict[str, int]:
        """Store and track readings. A 2xx reply means that they are on disk."""
        rows = requests.readings_in(body, engine.site.timezone)
        rate.admit(len(rows))
        engine.submit(rows)
        return {"stored": len(rows)}

    @app.get("/v1/readings", response_class=StreamingResponse)
    def readings(first: From = None, to: Time | None = None) -> Response:
        """Stored readings as CSV, which `radiofix track` reads."""
        return _csv(engine.store, "readings", READINGS, first, to)

    @app.get("/v1/tracks", response_class=StreamingResponse)
    def tracks(first: From = None, to: Time | None = None) -> Response:
        """The history of positions as CSV. A row comes once its hindsight has passed."""
        return _csv(engine.store, "tracks", TRACKS, first, to)

    @app.get("/v1/positions")
    def positions() -> Response:
        """Each present device's latest track row."""
        return JSONResponse(engine.positions)

    @app.get("/v1/stream", response_class=StreamingResponse)
    def stream() -> Response:
        """Server-sent events, each the array of positions. A slow reader skips to the latest."""
        return StreamingResponse(_events(engine, is_stopping), media_type="text/event-stream")

    @app.post("/v1/marks", openapi_extra=_takes(requests.NewMark.model_json_schema()))
    def add_mark(body: RawBody) -> dict[str, int | float]:
        """This device is here now: a survey point. Sent twice, it is stored once."""
        mark, is_new = engine.mark(**requests.parsed(requests.MARK, body).model_dump())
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
    def remove_marks(first: Annotated[Time, Query(alias="from")]) -> dict[str, int]:
        """Take back everyone's marks made since a time."""
        return {"deleted": engine.marks.remove(lambda mark: mark.time >= _seconds(first, math.inf))}

    @app.post("/v1/calibrate")
    def calibrate() -> dict[str, str | list[int]]:
        """Learn from the marks, and from what anchors hear of one another."""
        calibration = engine.recalibrate()
        return {"summary": str(calibration), "unused_marks": list(calibration.left_out)}

    @app.get("/v1/status")
    def status() -> dict[str, Any]:
        """The clock, each anchor's health, the calibration, and any damage to the data."""
        return status_of(engine)

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> str:
        return metrics_of(engine)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        if not engine.healthy:
            raise HTTPException(503, "Tracking has stopped. Readings are still stored.")
        if name := next((each.name for each in engine.sources if not each.is_alive()), None):
            raise HTTPException(503, f"{name} readings are no longer stored. Restart the service.")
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
    headers = {"Retry-After": "1"} if isinstance(error, TryAgain) else None
    return JSONResponse({"detail": str(error)}, status, headers)


def _csv(
    store: Store, kind: Kind, schema: pl.Schema, first: Time | None, last: Time | None
) -> Response:
    def text() -> Iterator[bytes]:
        yield f"{','.join(schema)}\n".encode()
        parts = store.read(kind, _seconds(first, -math.inf), _seconds(last, math.inf))
        for rows in gathered((with_schema(part, schema) for part in parts), _ROWS_A_PART):
            write_table([rows], buffer := io.BytesIO())
            yield buffer.getvalue().partition(b"\n")[2]

    return StreamingResponse(text(), media_type="text/csv")


def _seconds(time: Time | None, default: float) -> float:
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
