"""What a check reports."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from textwrap import fill
from typing import Any

from radiofix.errors import counted
from radiofix.site.layout import Layout

_IDS_NAMED = 5
_LINE_WIDTH = 100
_UNITS_S = {"years": 365.25 * 86400, "days": 86400.0, "hours": 3600.0, "minutes": 60.0, "s": 1.0}


class Kind(StrEnum):
    ANCHOR_OUTSIDE = "anchor-outside"
    ANCHOR_FAR = "anchor-far"
    TOTAL_ROW = "total-row"
    OUTLINE_SIZE = "outline-size"
    ONE_SPOT = "one-spot"
    IN_A_LINE = "in-a-line"
    TOO_FEW = "too-few"
    EMPTY_FLOOR = "empty-floor"
    HEIGHT = "height"
    FEET = "feet"
    SELF_CROSSING = "self-crossing"
    ZONE_OUTSIDE = "zone-outside"
    ZONE_BLOCKED = "zone-blocked"
    ZONE_OVERLAP = "zone-overlap"
    CUT_OFF = "cut-off"
    NO_STAIRS = "no-stairs"
    MISSING_IMAGE = "missing-image"
    STRANGER = "stranger"
    SILENT = "silent"
    STUCK = "stuck"
    CLOCK = "clock"
    MOVED = "moved"
    SWAPPED = "swapped"


@dataclass(frozen=True, slots=True)
class Finding:
    """A likely mistake. The message says what was found and what to do."""

    kind: Kind
    ids: tuple[str, ...]  # of the anchors, zones or floors concerned
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class WeakSpot:
    """The worst point of an area where errors will be well above the site's usual."""

    floor: str
    x: float
    y: float
    zone: str | None
    error_m: float
    area_m2: float

    @property
    def name(self) -> str:
        return self.zone or point(self.x, self.y)


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkup:
    findings: tuple[Finding, ...]
    expected_error_m: dict[str, float]  # the mean over each floor, from the geometry alone
    weak_spots: tuple[WeakSpot, ...]
    notes: tuple[str, ...] = ()  # what could not be checked

    def as_dict(self) -> dict[str, Any]:
        return {
            "findings": [
                {"kind": found.kind.value, "ids": list(found.ids), "message": found.message}
                for found in self.findings
            ],
            "expected_error_m": dict(self.expected_error_m),
            "weak_spots": [asdict(spot) for spot in self.weak_spots],
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        count = len(self.findings)
        lines = [f"{counted(count, 'finding')}:" if count else "No mistakes found."]
        lines += [_item(f"{found.kind}: {found.message}") for found in self.findings]
        lines += [fill(note, _LINE_WIDTH) for note in self.notes]
        for floor, error_m in self.expected_error_m.items():
            lines += ["", f"Floor {floor}: expect a mean error of about {error_m:.1f} m."]
            lines += [
                _item(
                    f"Weak spot{f' in {spot.zone!r}' if spot.zone else ''}: up to "
                    f"{spot.error_m:.1f} m near {point(spot.x, spot.y)}. Add an anchor nearby."
                )
                for spot in self.weak_spots
                if spot.floor == floor
            ]
        return "\n".join(lines)


def point(x: float, y: float) -> str:
    return f"({x:z.1f}, {y:z.1f})"


def duration(seconds: float) -> str:
    unit = next((unit for unit, size_s in _UNITS_S.items() if seconds >= 2 * size_s), "s")
    return f"{seconds / _UNITS_S[unit]:.3g} {unit}"


def on_floor(layout: Layout, floor: int) -> str:
    """Return " on floor ...", where there is a choice."""
    return f" on floor {layout.floor_ids[floor]!r}" if len(layout.floor_ids) > 1 else ""


def anchors_named(ids: Sequence[str]) -> str:
    """Return "Anchor 'a'" or "Anchors 'a', 'b' and 'c'", cut short if there are many."""
    names = [repr(name) for name in ids[:_IDS_NAMED]]
    if len(ids) > _IDS_NAMED:
        names.append(f"{len(ids) - _IDS_NAMED:,} more")
    *others, last = names
    return f"Anchors {', '.join(others)} and {last}" if others else f"Anchor {last}"


def _item(text: str) -> str:
    return fill(
        text,
        _LINE_WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
