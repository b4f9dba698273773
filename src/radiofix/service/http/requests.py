"""Who may call the service, with how much, and what the calls take.

A message names the bad row, but never repeats a device's address.
"""

import secrets
import threading
import time
from typing import Annotated, TypeVar

import polars as pl
from fastapi import Depends, HTTPException, Request
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    with_config,
)
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from typing_extensions import TypedDict

from radiofix.errors import InputError
from radiofix.io.positions import read_times
from radiofix.io.tables.times import ReadOptions
from radiofix.service.store.history import READINGS

MAX_BODY_BYTES = 16 << 20
MAX_READINGS_A_SECOND, _BURST_S = 200_000, 5.0
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
Body = TypeVar("Body")
_CONFIG = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
_Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Metres = Annotated[float, Field(ge=-1e8, le=1e8)]


class AccessControl:
    """Everything but the page's own files needs the token, and no other site may call."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._expected = app, f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, path, app = Headers(scope=scope), scope["path"], self._app
        is_open = path in ("/", "/healthz") or path.startswith("/static/")
        if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
            app = JSONResponse({"detail": "Calls from other sites are refused."}, 403)
        elif not is_open and not secrets.compare_digest(
            headers.get("authorization", "").encode(), self._expected
        ):
            detail = {"detail": "Send the token, as Authorization: Bearer TOKEN."}
            app = JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
        return await app(scope, receive, send_guarded)


async def _bounded_body(request: Request) -> bytes:
    refusal = HTTPException(
        413, f"A body may have up to {MAX_BODY_BYTES >> 20} MiB. Send it in parts."
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise refusal
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise refusal
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return bytes(body)


RawBody = Annotated[bytes, Depends(_bounded_body)]


class RateLimit:
    """A token bucket of readings."""

    def __init__(self, per_second: float = MAX_READINGS_A_SECOND) -> None:
        self._per_second, self._lock = per_second, threading.Lock()
        self._spent_until = 0.0

    def admit(self, readings: int) -> None:
        with self._lock:
            now = time.monotonic()
            until = max(self._spent_until, now) + readings / self._per_second
            if until - now > _BURST_S:
                detail = f"The limit is {self._per_second:,} readings a second."
                raise HTTPException(429, detail, {"Retry-After": "1"})
            self._spent_until = until


@with_config(_CONFIG)
class Reading(TypedDict):
    time: float | Annotated[str, StringConstraints(max_length=64)]
    device: _Id
    anchor: _Id
    rssi: float


class NewMark(BaseModel):
    model_config = _CONFIG

    device: _Id
    x: _Metres
    y: _Metres
    floor: _Id | None = None


_READINGS, MARK = TypeAdapter(list[Reading]), TypeAdapter(NewMark)


def parsed(kind: TypeAdapter[Body], body: bytes) -> Body:
    try:
        return kind.validate_json(body)
    except ValidationError as failure:
        error = failure.errors(include_input=False)[0]
    steps = [f"row {step + 1}" if isinstance(step, int) else step for step in error["loc"][:2]]
    raise InputError(f"{', '.join(steps) or 'The body'}: {error['msg']}.")


def readings_in(body: bytes, timezone: str) -> pl.DataFrame:
    readings = parsed(_READINGS, body)
    rows = pl.DataFrame(readings, {k: v for k, v in READINGS.items() if k != "time"})
    times = [reading["time"] for reading in readings]
    column = pl.Series(
        "time", times, pl.String if str in map(type, times) else pl.Float64, strict=False
    )
    seconds = read_times(column.to_frame(), ReadOptions(timezone=timezone)).time
    return rows.select(pl.Series("time", seconds), pl.all())
