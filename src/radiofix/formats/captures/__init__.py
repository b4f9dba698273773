"""802.11 monitor-mode captures, in pcap and pcapng files."""

from radiofix.formats.captures.containers import is_capture
from radiofix.formats.captures.reader import Captures

__all__ = ["Captures", "is_capture"]
