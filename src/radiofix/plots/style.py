"""The look that all pictures share."""

from matplotlib import rc_context
from matplotlib.figure import Figure

INK = "#1f2933"
MUTED = "#7b8794"
FAINT = "#e4e7eb"
PAPER = "#fafbfc"
# After Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#999933",
    "#882255",
)

styled = rc_context(
    {
        "text.parse_math": False,  # An id with two dollar signs stays text.
        "font.size": 10,
        "text.color": INK,
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "grid.color": FAINT,
        "legend.frameon": False,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
    }
)


def new_figure(width_in: float, height_in: float) -> Figure:
    return Figure(figsize=(width_in, height_in), dpi=110, layout="constrained")
