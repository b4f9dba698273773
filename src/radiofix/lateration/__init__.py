"""The first paper: lateration, Gaussian-process resampling and post-filters."""
