"""Which times to believe, in recordings and streams. See docs/clocks.md."""
