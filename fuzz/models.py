"""Fuzz the model loader: python -m fuzz.models -max_total_time=600 (needs the `fuzz` extra).

A changed byte only breaks a zip's checksum, so most inputs are unpacked models instead: members
between separators, which are zipped and then loaded. Only InputError may escape.
"""

import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
import polars as pl

from radiofix import InputError, Model, Site, calibrate

_SEPARATOR = b"\n--\n"


def _seeds(folder: Path) -> None:
    rng = np.random.default_rng(0)
    places = {"a": (0, 0), "b": (3, 0), "c": (0, 3)}
    site = Site.model_validate(
        {"anchors": [{"id": k, "x": x, "y": y} for k, (x, y) in places.items()]}
    )
    xy = rng.uniform(0, 3, (5, 2))
    levels = {k: -50 - 9 * np.hypot(*(xy - place).T) for k, place in places.items()}
    survey = pl.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **levels})
    for method, known in (("bayes", site), ("lateration", site), ("bayes", None), ("forest", None)):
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


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        corpus, path = Path(name, "corpus"), Path(name, "model")
        corpus.mkdir()
        _seeds(corpus)

        def load(data: bytes) -> None:
            path.write_bytes(_zipped(data))
            with suppress(InputError):
                str(Model.load(path))

        atheris.instrument_all()  # The seeds are made, so no kernel is compiled after this.
        atheris.Setup([*sys.argv, "-timeout=10", "-rss_limit_mb=2048", str(corpus)], load)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
