"""802.11 monitor-mode captures, in pcap and pcapng files."""

from radiofix.formats.captures.containers import is_capture
from radiofix.formats.captures.reader import read_captures

__all__ = ["is_capture", "read_captures"]
