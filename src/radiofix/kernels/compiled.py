"""The one way that radiofix compiles a hot loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import overload

from radiofix.errors import log
from radiofix.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

# numba compiles a function anew for each integer width and literal that it is called with.
as_int = cast(Callable[[object], int], np.int64)

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why nothing seems to happen."""

    said = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.said and compiling.data["dispatcher"].__module__.startswith("radiofix."):
            self.said = True
            log.info(
                "Compiling for this machine: once for each method, and in under half a minute."
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compiled(function: Function, **options: object) -> Function:
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Beside the source or else in the user's cache folder. With neither, each run compiles.
    with suppress(RuntimeError):
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads use every core."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """Compile as `kernel` does, for a loop whose speed rests on SIMD."""
    return _compiled(function, fastmath=_FAST_MATH)


def lean_kernel(function: Function) -> Function:
    """Compile as `vector_kernel` does, for a function that allocates nothing.

    It then counts no references. Those counts are atomic, and threads that share a grid would
    spend longer on them than on the sums.
    """
    return _compiled(function, fastmath=_FAST_MATH, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """Compile as `lean_kernel` does, for kernels to call. From Python it runs as Python.

    The code that would take its arguments from Python is often slower to compile than it is.
    LLVM must inline it. Otherwise the run that compiles calls one copy, and later runs another that
    was optimised twice and orders its sums differently.
    """
    return by_type(lambda *_: function)(function)


def by_type(choose: Callable[..., Callable[..., object]]) -> Callable[[Function], Function]:
    """As `inner_kernel`, but in kernels run the function chosen for the arguments' types."""
    options = {"fastmath": _FAST_MATH, "_nrt": False, "error_model": "numpy", "forceinline": True}

    def register(function: Function) -> Function:
        overload(function, jit_options=options, strict=False)(lambda *types: choose(*types))
        return function

    return register


def by_kind(default: Function) -> Function:
    """In kernels, run a named tuple's method of this function's name, if it has one."""
    name = default.__name__
    return by_type(lambda kind, *_: getattr(kind.instance_class, name, default))(default)


def inlined(function: Function) -> Function:
    """Compile into each caller, for a function too small to be worth a call in a hot loop."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))
