"""802.11 monitor-mode captures, in pcap and pcapng files."""

from radiofix.io.captures.containers import is_capture
from radiofix.io.captures.reader import Captures

__all__ = ["Captures", "is_capture"]
