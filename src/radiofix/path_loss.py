"""The log-distance law: a signal loses exponent 10 log10(distance) dB beyond its first metre.

Kernels and array code share it. Distances come squared, which saves them a root.
"""

import math
from typing import Any

from radiofix.kernels.compiled import inner_kernel
from radiofix.kernels.vector_math import log

FREE_SPACE_EXPONENT = 2.0


def slope_of(exponent: Any) -> Any:
    """Return the dB that are lost for each unit of ln(distance²)."""
    return exponent * 5 / math.log(10)


@inner_kernel
def loss_db(slope: Any, distance_m2: Any) -> Any:
    return slope * log(distance_m2)
