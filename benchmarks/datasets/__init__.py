"""Loaders for the public data sets, in the layouts that their authors publish."""
