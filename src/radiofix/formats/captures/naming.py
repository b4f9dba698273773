"""Which anchor each interface of a capture is."""

import re
from collections import defaultdict
from collections.abc import Sequence

from radiofix.formats.captures.containers import RADIOTAP, Interface
from radiofix.formats.naming import anchor_named_by, first_known

_ON_ANY_MACHINE = re.compile(r"(?:wlan|wlp|mon|phy|en|ath)\d\w*")


def anchors_of(
    file_name: str,
    interfaces: Sequence[Interface],
    anchor_ids: Sequence[str] | None,
    among: Sequence[str] = (),
) -> list[str]:
    """Return a name for each interface, which is empty for those without radiotap.

    `among` is all the captures that are read together.
    """
    sniffer = anchor_named_by(file_name, anchor_ids, among)
    by_file = first_known([sniffer], anchor_ids)
    # Each section describes its interfaces anew, and merged files may all have had a `wlan0`.
    indices: dict[str, set[int]] = defaultdict(set)
    for each in interfaces:
        if each.link_type == RADIOTAP:
            indices[each.name].add(each.index)
    several = sum(map(len, indices.values())) > 1

    def anchor(interface: Interface) -> str:
        name, numbered = interface.name, f"{sniffer}/{interface.index}"
        if not several:
            return by_file or first_known([name], anchor_ids) or sniffer
        if not name or len(indices[name]) > 1:
            return first_known([numbered], anchor_ids) or by_file or numbered
        own = f"{sniffer}/{name}" if _ON_ANY_MACHINE.fullmatch(name) else name
        return first_known([own, name, numbered], anchor_ids) or by_file or own

    return [anchor(each) if each.link_type == RADIOTAP else "" for each in interfaces]
