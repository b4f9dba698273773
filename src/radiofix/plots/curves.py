"""Error curves, and one link's Gaussian process."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from radiofix.kernels.arrays import Floats
from radiofix.plots.style import COLOURS, INK, new_figure, styled

_Z_95 = 1.96


@styled
def draw_errors(errors: Mapping[str, Floats]) -> Figure:
    """Draw the share of each method's rows within each error. NaN is a row with no answer."""
    figure = new_figure(9, 4.4)
    axes = figure.add_subplot()
    answered = {name: np.sort(error[~np.isnan(error)]) for name, error in errors.items()}
    widest = max((np.quantile(e, 0.95) for e in answered.values() if len(e)), default=0) or 1
    within = np.linspace(0, widest, 400)
    for (name, error), colour in zip(answered.items(), cycle(COLOURS)):
        share = np.searchsorted(error, within, side="right") / len(errors[name])
        axes.plot(within, share, color=colour, lw=1.8, label=name)
    axes.set(xlim=(0, widest), ylim=(0, 1), xlabel="error (m)")
    axes.set_title("Share of all asked times answered within each error")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    figure.legend(axes.lines, list(errors), loc="outside right center")
    return figure


@styled
def draw_link(
    title: str, time: Floats, rssi: Floats, at: Floats, mean: Floats, variance: Floats
) -> Figure:
    figure = new_figure(8.5, 3.6)
    axes = figure.add_subplot()
    since, band = at - time[0], _Z_95 * np.sqrt(variance)
    blue = COLOURS[0]
    axes.plot(time - time[0], rssi, ".", color=INK, ms=3, label="readings", zorder=3)
    axes.plot(since, mean, color=blue, lw=1.5, label="GP mean")
    axes.fill_between(since, mean - band, mean + band, fc=blue, alpha=0.18, label="95% band")
    axes.set(xlabel="time since the first reading (s)", ylabel="dBm", title=title)
    axes.margins(x=0.01)
    figure.legend(loc="outside lower center", ncols=3)
    return figure
