"""Fuzz the model loader: python -m fuzz.models -max_total_time=600 (needs the `fuzz` extra).

A changed byte only breaks a zip's checksum, so most inputs are unpacked models instead: members
between separators, which are zipped and then loaded. Only InputError may escape.
"""

import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from inspect import isfunction
from pathlib import Path

import atheris
import numpy as np
import polars as pl

from radiofix import InputError, Model, Site, calibrate
from radiofix.io import model_file as archive
from radiofix.site import schema as site

_SEPARATOR = b"\n--\n"


def _seeds(folder: Path) -> None:
    rng = np.random.default_rng(0)
    places = {"a": (0, 0), "b": (3, 0), "c": (0, 3)}
    anchored = Site.model_validate(
        {"anchors": [{"id": k, "x": x, "y": y} for k, (x, y) in places.items()]}
    )
    xy = rng.uniform(0, 3, (5, 2))
    levels = {k: -50 - 9 * np.hypot(*(xy - place).T) for k, place in places.items()}
    survey = pl.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **levels})
    for method, known in (
        ("bayes", anchored),
        ("lateration", anchored),
        ("bayes", None),
        ("forest", None),
    ):
        calibrate(survey, site=known, method=method, output=folder / "model")
        (folder / f"{method}-{bool(known)}.zip").write_bytes((folder / "model").read_bytes())
        with zipfile.ZipFile(folder / "model") as packed:
            parts = [
                part for name in packed.namelist() for part in (name.encode(), packed.read(name))
            ]
        (folder / f"{method}-{bool(known)}").write_bytes(_SEPARATOR.join(parts))


def _zipped(data: bytes) -> bytes:
    if data.startswith(b"PK"):
        return data
    parts = data.split(_SEPARATOR)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
        names = (name[:200].replace(b"\0", b"").decode("latin-1") or "x" for name in parts[::2])
        for name, content in dict(zip(names, parts[1::2], strict=False)).items():
            packed.writestr(name, content)
    return buffer.getvalue()


def _instrument() -> None:
    """Watch the loader, zipfile, and the checks of every part of a model."""
    ours = [module for name, module in sys.modules.items() if name.startswith("radiofix")]
    classes = {c for module in ours for c in vars(module).values() if isinstance(c, type)}
    checks = [vars(c).get("__post_init__") for c in classes]
    owners = (archive, site, zipfile.ZipFile, zipfile.ZipExtFile, zipfile.ZipInfo)
    for each in {*checks, *(v for owner in owners for v in vars(owner).values() if isfunction(v))}:
        if each and each.__module__.startswith(("radiofix", "zipfile")):
            atheris.instrument_func(each)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        corpus, path = Path(name, "corpus"), Path(name, "model")
        corpus.mkdir()
        _seeds(corpus)

        def load(data: bytes) -> None:
            path.write_bytes(_zipped(data))
            with suppress(InputError):
                str(Model.load(path))

        _instrument()
        atheris.Setup([*sys.argv, "-timeout=10", "-rss_limit_mb=2048", str(corpus)], load)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
