"""Accuracy experiments. Each function returns one table."""
