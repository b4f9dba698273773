"""Every method on a simulated store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from radiofix.analysis.scores import Scores, side_by_side
from radiofix.api.pictures import plot, plot_errors, plot_link
from radiofix.api.reporting import report
from radiofix.api.scoring import score
from radiofix.api.simulating import simulate
from radiofix.api.tracking import track
from radiofix.errors import log
from radiofix.io.files import FilePath
from radiofix.terminal import progress

PAPER_METHODS: dict[str, dict[str, Any]] = {
    "centroid": {"method": "centroid"},
    "centroid + gaussian": {"method": "centroid", "smooth": "gaussian"},
    "lateration": {"method": "lateration"},
    "lateration + ema": {"method": "lateration", "smooth": "ema"},
    "lateration + gaussian": {"method": "lateration", "smooth": "gaussian"},
    "lateration + savgol": {"method": "lateration", "smooth": "savgol"},
    "gp": {"method": "gp"},
}
_METHODS = PAPER_METHODS | {"bayes, live": {"live": True}, "bayes": {}}
_DRAWN = ("lateration", "lateration + gaussian", "bayes")


@dataclass(frozen=True, slots=True)
class Demo:
    scores: dict[str, Scores]
    pictures: list[Path]
    report: Path

    def __str__(self) -> str:
        return "\n\n".join(
            [
                "A simulated store: errors in metres, at each shopper's packets.",
                side_by_side(self.scores),
                "Pictures:\n" + "\n".join(f"  {picture}" for picture in self.pictures),
                f"Report:\n  {self.report}",
            ]
        )


def demo(*, output: FilePath = "radiofix-demo") -> Demo:
    """Simulate a store into a folder, track it with every method, score, draw and report."""
    log.info("Simulating a store and tracking its shoppers.")
    store = simulate("store", output=output)
    truth = store.truth.filter(pl.col("device").str.starts_with("shopper"))
    asked = store.at_packets().filter(pl.col("device").str.starts_with("shopper"))
    tracks = {
        name: track(store.readings, site=store.site, at=asked, **options)
        for name, options in progress(_METHODS.items(), total=len(_METHODS), label="Tracking")
    }
    scores = {name: score(rows.drop("floor"), truth=truth) for name, rows in tracks.items()}

    links = store.readings.join(asked, "device", "semi").group_by("device", "anchor").len()
    device, anchor, _ = links.sort("len", "device", "anchor").row(-1)
    pictures = [Path(output, name) for name in ("tracks.png", "errors.png", "link.png")]
    walkers = _best_heard_walkers(asked)
    whole = {name: track(store.readings, site=store.site, **_METHODS[name]) for name in _DRAWN}
    drawn = {f"{name}: {scores[name].mean:.1f} m": rows for name, rows in whole.items()}
    plot(drawn, site=store.site, truth=truth, devices=walkers, output=pictures[0])
    plot_errors(tracks, truth=truth, output=pictures[1])
    plot_link(store.readings, device=device, anchor=anchor, output=pictures[2])
    report(whole["bayes"], site=store.site, output=(page := Path(output, "report.html")))
    return Demo(scores, pictures, page)


def _best_heard_walkers(packets: pl.DataFrame) -> list[str]:
    """Return the two shoppers who were heard in the most places."""
    places = packets.group_by("device").agg(count=pl.struct(pl.col("x", "y") // 4).n_unique())
    return places.sort("count", "device")["device"].tail(2).to_list()
