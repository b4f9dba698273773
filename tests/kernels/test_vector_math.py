import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from radiofix.kernels.vector_math import log

compiled_log = njit(lambda x: log(x))


@given(st.floats(1e-30, 1e30))
def test_the_log_is_as_exact_as_its_argument(x):
    assert compiled_log(np.float32(x)) == pytest.approx(np.log(x), rel=0, abs=5e-5)
    assert compiled_log(x) == pytest.approx(np.log(x), rel=0, abs=1e-9)
