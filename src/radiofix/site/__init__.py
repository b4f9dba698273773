"""A site: what its owner describes, and the geometry that follows from it."""
