"""The default tracker: a hidden Markov model over cells and gaits. See docs/tracker.md."""
