"""The one way that radiofix compiles a hot loop."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

from radiofix.core.errors import log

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
                "Compiling for this machine. This happens once, and takes up to half a minute."
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads use every core."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: Function) -> Function:
    """Compile as `kernel` does, for a loop whose speed rests on SIMD."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast(Function, compiler(function))


def inner_kernel(function: Function) -> Function:
    """Compile as `vector_kernel` does, for a function that allocates nothing.

    It then counts no references. Those counts are atomic, and threads that share a grid would
    spend longer on them than on the sums.
    """
    compiler = njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH, _nrt=False)
    return cast(Function, compiler(function))


def inlined(function: Function) -> Function:
    """Compile into each caller, for a function too small to be worth a call in a hot loop."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))
