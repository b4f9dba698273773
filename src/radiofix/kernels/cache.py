"""numba's disk cache, made to follow every source file that a kernel is compiled from.

By itself it looks only at the kernel's own file, though the functions and constants of other
files are compiled into it.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.types.containers import BaseNamedTuple

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^ *from (radiofix[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The classes among a kernel's arguments bring code too. One from elsewhere is not cached."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        _digest(function.__module__)  # The sources are read now, as they were imported.

    def load_overload(self, signature: Any, context: Any) -> Any:
        return super().load_overload(signature, context) if self._choose_file(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if names := self._choose_file(signature):
            super().save_overload(signature, compiled)
            modules, sources = names
            kernel = self._impl.filename_base.rpartition("-")[0]  # without its line number
            for file in Path(self.cache_path).glob(f"{kernel}-*.{modules}.*.nb[ic]"):
                if sources not in file.name:
                    file.unlink(missing_ok=True)

    def _choose_file(self, signature: Any) -> tuple[str, str] | None:
        """Hashes go in its name, so that a run that is killed cannot pair new keys and old code."""
        modules = sorted({self._py_func.__module__, *_modules_of(signature)})
        if not all(module.startswith("radiofix.") for module in modules):
            return None
        names = _hash(map(str.encode, modules)), _hash(_digest(m).encode() for m in modules)
        base = ".".join([self._impl.filename_base, *names])
        self._cache_file = IndexDataCacheFile(self.cache_path, base, names)
        return names


def _modules_of(types: Iterable[Any]) -> Iterator[str]:
    for kind in types:
        if isinstance(kind, BaseNamedTuple):
            yield kind.instance_class.__module__
            yield from _modules_of(kind.types)


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.blake2b(b"".join(parts), digest_size=6).hexdigest()


@cache
def _digest(module: str) -> str:
    """Hash a module with all of the package that it imports, directly or not."""
    modules = [module]
    for name in modules:
        modules += [other for other in _imports(name) if other not in modules]
    return _hash(map(_source, modules))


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
