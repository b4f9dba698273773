"""How the service and its anchors are doing."""

import math
from typing import Any

from radiofix.service.engine import Engine

_IDLE_AFTER_S = 300.0


def status_of(engine: Engine) -> dict[str, Any]:
    tracker, heard = engine.tracker, dict(engine.last_heard)
    clock = tracker.clock if tracker and math.isfinite(tracker.clock) else None
    faults = tracker.faults() if tracker else {}

    def state(anchor: str) -> str:
        """Only the tracker can tell a fault from there being nothing to hear."""
        if anchor in faults or anchor not in heard:
            return faults.get(anchor, "unheard")
        return "idle" if clock is not None and clock - heard[anchor] > _IDLE_AFTER_S else "working"

    placed = [anchor.id for anchor in engine.site.anchors]
    return {
        "clock": clock,
        "anchors": [{"id": a, "state": state(a), "last_heard": heard.get(a)} for a in placed],
        "unplaced_anchors": sorted(set(heard) - set(tracker.anchor_ids if tracker else ())),
        "marks": len(engine.marks),
        "damage": engine.folder.damage(),
        "calibration": str(tracker.learned()) if tracker else "Place the anchors to begin.",
    }


def metrics_of(engine: Engine) -> str:
    """Return Prometheus' text format."""
    tracker, counts = engine.tracker, {"readings": 0} | dict(engine.counts)
    counts |= {"readings_late": tracker.late, "readings_early": tracker.early} if tracker else {}
    for source in engine.sources:
        counts |= {f"{source.name.lower()}_{name}": n for name, n in dict(source.counts).items()}
    gauges = {"devices": len(engine.positions), "backlog_readings": engine.backlog}
    gauges["damage"] = len(engine.folder.damage())
    gauges |= {name: counts.pop(name) for name in list(counts) if name.endswith("_connected")}
    lines = [(f"{name}_total", "counter", value) for name, value in counts.items()]
    lines += [(name, "gauge", value) for name, value in gauges.items()]
    return "".join(
        f"# TYPE radiofix_{n} {kind}\nradiofix_{n} {value}\n" for n, kind, value in lines
    )
