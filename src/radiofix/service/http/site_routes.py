"""The HTTP calls that show and edit the site."""

import hashlib
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, ConfigDict, TypeAdapter

from radiofix.io.output import whole_file
from radiofix.io.sites.site_file import validated_site
from radiofix.service.http.requests import RawBody, parsed
from radiofix.service.site_editing.merge import LISTS, WAS, Fields, Side, editable, without_origins
from radiofix.service.site_editing.served_site import Conflict, ServedSite

_PICTURES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg"}


class _Save(BaseModel):
    """The other fields are the site's."""

    model_config = ConfigDict(extra="allow")

    version: str | None = None
    base: Fields | None = None
    keep: dict[str, Side] = {}


_SAVE = TypeAdapter(_Save)


def site_routes(served: ServedSite) -> APIRouter:
    calls, site_path = APIRouter(prefix="/v1"), served.path

    def toml_path() -> Path:
        if site_path is None or site_path.suffix.lower() != ".toml":
            raise HTTPException(
                409, "Only a TOML site can be edited. Make one with radiofix convert."
            )
        return site_path

    @calls.get("/site")
    def site() -> dict[str, Any]:
        """The site in metres and its version, without its devices, whose ids may be secret."""
        return served.shown

    @calls.get("/site/state")
    async def site_state() -> dict[str, str | None]:
        """The version in force, and why the file is not, if a hand edit has broken it."""
        return {"version": served.shown["version"], "problem": served.problem}

    @calls.put("/site")
    def save(body: RawBody) -> Response:
        """Merge the changes since `version` into the file. 409 if an edit would be lost."""
        toml_path()
        given = parsed(_SAVE, body)
        draft = _validated(given.model_extra or {}, "The site")
        try:
            if given.base is not None:
                base: Fields | None = without_origins(_validated(given.base, "The base"))
            else:
                base = served.base(given.version) if given.version else None
            return JSONResponse(served.save(draft, base, given.keep))
        except Conflict as conflict:
            return JSONResponse({"detail": str(conflict), "conflicts_with": conflict.version}, 409)

    @calls.get("/plans/{name:path}")
    def plan(name: str) -> Response:
        """A picture in the site file's folder."""
        folder = site_path.resolve().parent if site_path else None
        path = (folder / name).resolve() if folder and "\0" not in name else None
        if not (folder and path and path.is_relative_to(folder) and path.is_file()):
            raise HTTPException(404, "There is no such picture beside the site file.")
        with path.open("rb") as file:
            _suffix_of(file.read(8), 404)
        return FileResponse(path)

    @calls.post("/plans")
    def add_plan(body: RawBody) -> dict[str, str]:
        """Keep a PNG or JPEG beside the site file, under a name of its content."""
        name = f"plan-{hashlib.sha256(body).hexdigest()[:12]}{_suffix_of(body, 422)}"
        with whole_file(toml_path().with_name(name)) as file:
            file.write(body)
        return {"file": name}

    return calls


def _validated(given: Fields, name: str) -> Fields:
    """Return a site in metres, with its defaults, and with what its parts say that they were."""
    fields = editable(validated_site(without_origins(given) | {"devices": ()}, name))
    for key in LISTS:
        for part, stated in zip(fields[key], given.get(key, ()), strict=True):
            if WAS in stated:
                part[WAS] = None if stated[WAS] is None else str(stated[WAS])
    return fields


def _suffix_of(content: bytes, status: int) -> str:
    for start, suffix in _PICTURES.items():
        if content.startswith(start):
            return suffix
    raise HTTPException(status, "A plan must be a PNG or JPEG picture.")
