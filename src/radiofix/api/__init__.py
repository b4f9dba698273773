"""The public functions, which join formats to methods."""
