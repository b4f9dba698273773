"""The HTTP calls that show and edit the site."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import FileResponse, Response

from radiofix.formats.output import whole_file
from radiofix.formats.site_file import validated_site
from radiofix.service import bodies
from radiofix.service.engine import Engine
from radiofix.service.guards import bounded_body
from radiofix.service.site_editing import save_site

_PICTURES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg"}


def router(engine: Engine, site_path: Path | None) -> APIRouter:
    calls = APIRouter(prefix="/v1")

    def editable() -> Path:
        if site_path is None or site_path.suffix.lower() != ".toml":
            raise HTTPException(
                409, "Only a TOML site can be edited. Make one with radiofix convert."
            )
        return site_path

    @calls.get("/site")
    def site() -> dict[str, Any]:
        """The site in metres, without its devices, whose ids may be secret."""
        return engine.site.model_dump(mode="json", exclude={"devices"})

    @calls.put("/site")
    def save(body: Annotated[bytes, Depends(bounded_body)]) -> dict[str, Any]:
        """Save the site, keeping the file's comments, units and devices, and a backup."""
        path, fields = editable(), bodies.parsed(bodies.OBJECT, body)
        changed = validated_site(fields | {"devices": engine.site.devices}, "The site")
        engine.change_site(changed, lambda: save_site(path, changed))
        return site()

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
    def add_plan(body: Annotated[bytes, Depends(bounded_body)]) -> dict[str, str]:
        """Keep a PNG or JPEG beside the site file, under a name of its content."""
        name = f"plan-{hashlib.sha256(body).hexdigest()[:12]}{_suffix_of(body, 422)}"
        with whole_file(editable().with_name(name)) as file:
            file.write(body)
        return {"file": name}

    return calls


def _suffix_of(content: bytes, status: int) -> str:
    for start, suffix in _PICTURES.items():
        if content.startswith(start):
            return suffix
    raise HTTPException(status, "A plan must be a PNG or JPEG picture.")
