"""The values that packages pass one another: readings, scans, steps, fixes and tracks."""
