import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tests.scenes import as_readings


@given(
    st.lists(
        st.tuples(
            st.sampled_from("pq"), st.integers(0, 9), st.sampled_from("ab"), st.integers(-52, -50)
        ),
        min_size=1,
    )
)
def test_readings_are_sorted_and_kept_once(rows):
    r = as_readings(pl.DataFrame(rows, schema=["device", "time", "anchor", "rssi"], orient="row"))
    devices = np.repeat(r.stay_devices, np.diff(r.starts))
    assert list(
        zip(devices, r.time, np.array(r.anchor_ids)[r.anchor], r.rssi, strict=True)
    ) == sorted(set(rows))
