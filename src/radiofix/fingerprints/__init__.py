"""The second paper and its baselines: positions from the scans of a survey."""
