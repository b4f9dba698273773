"""The one way that radiofix compiles a hot loop."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads use every core."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: Function) -> Function:
    """Compile as `kernel` does, for a loop whose speed rests on SIMD."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast(Function, compiler(function))
