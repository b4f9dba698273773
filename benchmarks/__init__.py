"""Accuracy and speed, measured. See docs/figures.md."""
