"""The Gaussian process beside scikit-learn's and celerite2's."""

import numpy as np

from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from radiofix import ExponentialGP

_READINGS = 3000


def gp_speed() -> Table:
    """One link of 3,000 readings, with a fixed kernel, evaluated at 3,000 other times."""
    import celerite2
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng = np.random.default_rng(0)
    time = np.cumsum(rng.exponential(0.5, _READINGS))
    rssi = -70 + 8 * np.sin(time / 20) + rng.normal(0, 4, _READINGS)
    at = np.linspace(0, time[-1], _READINGS)
    gp = ExponentialGP()

    def scikit_learn() -> tuple[np.ndarray, np.ndarray]:
        kernel = gp.signal_db2 * kernels.Matern(gp.scale_s, nu=0.5)
        dense = GaussianProcessRegressor(kernel, alpha=gp.noise_db2, optimizer=None)
        dense.fit(time[:, None], rssi - rssi.mean())
        mean, deviation = dense.predict(at[:, None], return_std=True)
        return mean + rssi.mean(), deviation**2

    def celerite() -> tuple[np.ndarray]:
        term = celerite2.terms.RealTerm(a=gp.signal_db2, c=1 / gp.scale_s)
        process = celerite2.GaussianProcess(term, mean=rssi.mean())
        process.compute(time, diag=gp.noise_db2)
        return (process.predict(rssi, t=at),)

    ours, our_s = gp.predict(time, rssi, at), best_seconds(lambda: gp.predict(time, rssi, at))
    table = [{"": "radiofix, mean and variance", "Time": f"{our_s * 1e3:.3f} ms"}]
    peers = {"scikit-learn, mean and variance": scikit_learn, "celerite2, mean alone": celerite}
    for name, peer in peers.items():
        seconds = best_seconds(peer)
        difference = max(np.abs(a - b).max() for a, b in zip(ours, peer(), strict=False))
        table.append(
            {
                "": name,
                "Time": f"{seconds * 1e3:.3f} ms",
                "Ratio": f"{seconds / our_s:,.1f}",
                "Largest difference": f"{difference:.0e}",
            }
        )
    return table
