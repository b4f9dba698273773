"""The HTTP calls, and who may make them."""
