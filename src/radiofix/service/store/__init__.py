"""What the service keeps on disk: readings, tracks, marks and settings."""
