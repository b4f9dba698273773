"""Find a data set under RADIOFIX_DATA, as a folder or as a .tar.xz to unpack."""

import os
import tarfile
import tempfile
from pathlib import Path

_UNPACKED = Path(__file__).parents[2] / ".data_cache"


class MissingData(Exception):
    pass


def folder_of(name: str) -> Path:
    root = os.environ.get("RADIOFIX_DATA")
    if not root:
        raise MissingData(f"set RADIOFIX_DATA to a folder that holds {name}/ or {name}.tar.xz")
    for folder in (Path(root, name), _UNPACKED / name):
        if folder.is_dir():
            return folder
    packed = Path(root, f"{name}.tar.xz")
    if not packed.is_file():
        raise MissingData(f"RADIOFIX_DATA holds neither {name}/ nor {name}.tar.xz")
    _UNPACKED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_UNPACKED) as draft, tarfile.open(packed) as archive:
        archive.extractall(draft, filter="data")
        return Path(draft, name).rename(_UNPACKED / name)
