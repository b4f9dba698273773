"""Who may call the service, and how much."""

import secrets
import threading
import time

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Gate:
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


async def bounded_body(request: Request) -> bytes:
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
