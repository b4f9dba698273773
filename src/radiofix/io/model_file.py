"""The model file: a zip of `model.json` and named `.npy` arrays. Nothing in it is executed."""

import io
import json
import operator
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import reduce
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError

from radiofix.errors import InputError
from radiofix.io.files import FilePath, read_bytes
from radiofix.io.output import whole_file

FORMAT = "radiofix-model"
VERSION = 1
MAX_BYTES = 1 << 30
MAX_HEADER_BYTES = 1 << 25
_HEADER = "model.json"
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError)
_BAD_CONTENT = (MemoryError, OverflowError, SyntaxError, TokenError, TypeError, ValueError)

# The format's own names for arrays, where the code's are others. Released names never change.
_STORED_AS = {
    "radio_map.mean_db": "radio_map.relief_db",
    "radio_map.variance_db2": "radio_map.doubt_db2",
}
_READ_AS = {stored: name for name, stored in _STORED_AS.items()}

Arrays = Mapping[str, NDArray[Any]]
Stored = TypeVar("Stored")


def save_object(path: FilePath, value: object) -> None:
    """Save nested dataclasses: their arrays by dotted names, and all else in the header."""
    arrays: dict[str, NDArray[Any]] = {}

    def plain(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[_STORED_AS.get(name, name)] = part
            return None
        if is_dataclass(part):
            part = {field.name: getattr(part, field.name) for field in fields(part)}
        if isinstance(part, dict):
            names = {f"{name}.{key}".lstrip("."): key for key in part}
            stored = {own: new.rpartition(".")[2] for own, new in _STORED_AS.items()}
            return {stored.get(own, key): plain(part[key], own) for own, key in names.items()}
        if isinstance(part, BaseModel):
            return part.model_dump(mode="json", exclude_defaults=True)
        return part

    write_archive(path, plain(value, ""), arrays)


def load_object(path: FilePath, kind: type[Stored]) -> Stored:
    header, arrays = read_archive(path)
    try:
        for name, array in arrays.items():
            *parents, key = name.split(".")
            parent = reduce(operator.getitem, parents, header)
            parent.pop(key, None)
            parent[_READ_AS.get(name, name).rpartition(".")[2]] = array
        return TypeAdapter(kind).validate_python(header)
    except (LookupError, TypeError):
        problem = "it has an array that belongs nowhere"
    except ValidationError as failure:
        error = failure.errors()[0]
        problem = f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
    raise InputError(f"{path} is a damaged model: {problem}.")


def write_archive(path: FilePath, header: Mapping[str, Any], arrays: Arrays) -> None:
    require_replaceable(path)
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes) -> None:
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)

        add(_HEADER, json.dumps({"format": FORMAT, "version": VERSION, **header}).encode())
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
            add(f"{name}.npy", buffer.getvalue())


def require_replaceable(path: FilePath) -> None:
    """A model may have any name, so only its content tells that it is safe to replace."""
    if not Path(path).exists() or not Path(path).stat().st_size:
        return
    if not (zipfile.is_zipfile(path) and zipfile.Path(path, _HEADER).exists()):
        raise InputError(f"{path} exists and is not a model. Choose another name.")


def read_archive(path: FilePath) -> tuple[dict[str, Any], Arrays]:
    content = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MiB")
            header = _header(archive)
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return header, {name[:-4]: _array(_member(archive, name)) for name in names}
    except _BAD_ZIP + _BAD_CONTENT as error:
        raise InputError(f"{path} is not a model that radiofix can open: {error}.") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed in an unknown way")
    with archive.open(member) as file:
        return file.read(member.file_size)  # A bounded read never inflates past the stated size.


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    if archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
        raise ValueError(f"its {_HEADER} is larger than {MAX_HEADER_BYTES >> 20} MiB")
    header = json.loads(_member(archive, _HEADER))
    if not isinstance(header, dict) or header.pop("format", None) != FORMAT:
        raise ValueError("it is another program's file")
    if (version := header.pop("version", None)) != VERSION:
        raise ValueError(f"its format is version {version!r}; upgrade radiofix")
    return header


def _array(content: bytes) -> NDArray[Any]:
    # Memory that a false shape claims is never touched, since the first short read fails.
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in "fiu":
        raise ValueError("an array is not plain numbers")
    return np.ascontiguousarray(array)
