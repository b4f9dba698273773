"""Which anchor each interface of a capture is."""

import re
from collections import defaultdict
from collections.abc import Sequence

from radiofix.io.captures.containers import RADIOTAP, Interface
from radiofix.io.sniffer_names import anchor_named_by, first_known

_ON_ANY_MACHINE = re.compile(r"(?:wlan|wlp|mon|phy|en|ath)\d\w*")
_KISMET_SOURCE = re.compile(r"Kismet datasource (.+?) \([^(]* - ")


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
    names = [_name_of(each, anchor_ids) for each in interfaces]
    # Each section describes its interfaces anew, and merged files may all have had a `wlan0`.
    indices: dict[str, set[int]] = defaultdict(set)
    for name, each in zip(names, interfaces, strict=True):
        if each.link_type == RADIOTAP:
            indices[name].add(each.index)
    several = sum(map(len, indices.values())) > 1

    def anchor(name: str, interface: Interface) -> str:
        if not several:
            # Other sniffers' sources may have the same name, so their files' names come first.
            is_chosen = name != interface.name and not _ON_ANY_MACHINE.fullmatch(name)
            own = (
                name if is_chosen and (len(among) < 2 or sniffer.startswith("Kismet")) else sniffer
            )
            return by_file or first_known([name, interface.name], anchor_ids) or own
        numbered = f"{sniffer}/{interface.index}"
        if not name or len(indices[name]) > 1:
            return first_known([numbered], anchor_ids) or by_file or numbered
        own = f"{sniffer}/{name}" if _ON_ANY_MACHINE.fullmatch(name) else name
        return first_known([own, name, interface.name, numbered], anchor_ids) or by_file or own

    return [
        anchor(name, each) if each.link_type == RADIOTAP else ""
        for name, each in zip(names, interfaces, strict=True)
    ]


def _name_of(interface: Interface, anchor_ids: Sequence[str] | None) -> str:
    """Kismet names an interface as its host does, and its source in the description."""
    if source := _KISMET_SOURCE.match(interface.description):
        return source[1]
    return first_known([interface.description], anchor_ids) or interface.name
