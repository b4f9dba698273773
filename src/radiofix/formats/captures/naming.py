"""Which anchor each interface of a capture is."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from radiofix.core.ids import Labels
from radiofix.formats.captures.containers import RADIOTAP, Interface


def anchors_of(
    file_name: str, interfaces: Sequence[Interface], anchor_ids: Sequence[str] | None
) -> list[str]:
    """Return a name for each interface, which is empty for those without radiotap."""
    stem = PurePath(file_name).stem or "capture"
    # Each section describes its interfaces anew, and merged files may all have had a `wlan0`.
    indices: dict[str, set[int]] = defaultdict(set)
    for each in interfaces:
        if each.link_type == RADIOTAP:
            indices[each.name].add(each.index)
    several = sum(map(len, indices.values())) > 1
    starts = [stem[:end] for end in range(len(stem) - 1, 0, -1) if not stem[end].isalnum()]
    by_file = _first_known([stem, *starts], anchor_ids)

    def anchor(interface: Interface) -> str:
        if not several:
            return by_file or _first_known([interface.name], anchor_ids) or stem
        numbered = f"{stem}/{interface.index}"
        own = interface.name if interface.name and len(indices[interface.name]) == 1 else numbered
        return _first_known([own, numbered], anchor_ids) or by_file or own

    return [anchor(each) if each.link_type == RADIOTAP else "" for each in interfaces]


def _first_known(names: Sequence[str], anchor_ids: Sequence[str] | None) -> str | None:
    if not anchor_ids:
        return None
    codes = Labels.each(names).codes_in(anchor_ids)
    return next((anchor_ids[code] for code in codes if code >= 0), None)
