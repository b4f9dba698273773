"""Calibration while the service runs, from marks and from what anchors hear of one another."""
