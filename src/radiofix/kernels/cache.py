"""numba's disk cache, made to follow every source file that a kernel is compiled from.

By itself it looks only at the kernel's own file, though the functions and constants of other
files are compiled into it.
"""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^ *from (radiofix[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # In the files' names, so that a run that is killed cannot pair new keys with old code.
        self._digest = _digest(function.__module__)
        name = f"{self._impl.filename_base}.{self._digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        super().save_overload(signature, compiled)
        kernel = self._impl.filename_base.rpartition("-")[0]  # without its line number
        for file in Path(self.cache_path).glob(f"{kernel}-*.nb[ic]"):
            if self._digest not in file.name:
                file.unlink(missing_ok=True)


@cache
def _digest(module: str) -> str:
    """Hash a module with all of the package that it imports, directly or not."""
    modules = [module]
    for name in modules:
        modules += [other for other in _imports(name) if other not in modules]
    return hashlib.blake2b(b"".join(map(_source, modules)), digest_size=8).hexdigest()


@cache
def _imports(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_source(module)):
        found.append(package := package.decode())
        if _path(package).is_dir():
            found += [f"{package}.{name}" for name in re.findall(r"\w+", names.decode())]
    return found


@cache
def _source(module: str) -> bytes:
    path = _path(module) / "__init__.py" if _path(module).is_dir() else _path(module)
    return path.with_suffix(".py").read_bytes() if path.with_suffix(".py").is_file() else b""


def _path(module: str) -> Path:
    return _ROOT.joinpath(*module.split("."))
