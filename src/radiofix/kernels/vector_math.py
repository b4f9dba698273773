"""Elementary functions made of plain arithmetic, so that loops over them compile to SIMD.

The C library's `log` is a call that no loop can be vectorised across.
"""

import math
from typing import Any

import numpy as np

from radiofix.kernels.compiled import by_type

_MANTISSA_BITS = 52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_SQRT_HALF_BITS_32 = int(np.float32(math.sqrt(0.5)).view(np.int32))
_LN2 = math.log(2)
f32 = np.float32


def _log64(x: float) -> float:
    """Return ln x for a normal, positive x, to within 1e-10."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)  # ln m = 2 artanh s, with |s| < 0.172
    z = s * s
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11)))))
    return float(np.int32(exponent) * _LN2 + s * series)


def _log32(x: np.float32) -> np.float32:
    """Return ln x in single precision, which fits twice as many in a vector."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS_32) >> 23)
    m = np.int32(bits - (exponent << 23)).view(np.float32) - f32(1)
    series = f32(0.338417) + m * (f32(-0.272061) + m * f32(0.168028))  # to within 5e-5
    return f32(exponent) * f32(_LN2) + m * (f32(0.99988) + m * (f32(-0.499342) + m * series))


@by_type(lambda x: _log32 if x.bitwidth == 32 else _log64)
def log(x: Any) -> Any:
    """Return ln x: exactly in Python, and in a kernel to the precision of its argument."""
    return np.log(x)
