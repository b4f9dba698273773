"""Speed, as ratios within one run. Each function returns one table."""
