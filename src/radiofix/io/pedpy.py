"""Tracks as PedPy's text trajectories, which have whole-number ids and one frame rate."""

import numpy as np
import polars as pl

from radiofix.kernels.arrays import Floats, Ints, owners_of, ranges, starts_of

FRAME_RATES = (1, 2, 4, 5, 10, 25)
_LONGEST_GAP_S = 10.0


def pedpy_text(starts: Ints, time: Floats, xy: Floats, height: Floats) -> bytes:
    """Resample stays at about their own rate. Each run without a long gap is one pedestrian."""
    gaps = np.diff(time)
    starts = np.union1d(starts, np.flatnonzero(gaps > _LONGEST_GAP_S) + 1)
    usual_s = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    rate = min(FRAME_RATES, key=lambda candidate: abs(np.log(candidate * usual_s)))
    ticks = (time - np.floor(time.min())) * rate
    low, high = np.ceil(ticks[starts[:-1]] - 1e-6), np.floor(ticks[starts[1:] - 1] + 1e-6)
    sizes = (high - low + 1).astype(np.int64)
    frame, person = ranges(low.astype(np.int64), sizes), owners_of(starts_of(sizes))
    # Runs are set far apart on one axis, so that one interpolation serves them all.
    apart = np.ceil(ticks.max()) + 2
    known, asked = ticks + apart * owners_of(starts), frame + apart * person
    x, y, z = (np.interp(asked, known, axis).round(3) for axis in (*xy.T, height))
    rows = pl.DataFrame({"id": person + 1, "frame": frame, "x": x, "y": y, "z": z})
    header = f"# framerate: {rate}\n# id frame x/m y/m z/m\n"
    return (
        header + rows.write_csv(separator=" ", include_header=False, float_scientific=False)
    ).encode()
