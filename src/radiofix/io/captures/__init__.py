"""802.11 monitor-mode captures, in pcap and pcapng files."""
