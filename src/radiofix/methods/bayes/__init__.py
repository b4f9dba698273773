"""The default tracker: a belief over walkable cells and gaits. See docs/tracker.md."""
