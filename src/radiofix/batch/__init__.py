"""Inputs of any size: sorted, spilled to disk, and shared among cores or a cluster."""
