"""The positioning methods, behind one protocol."""
