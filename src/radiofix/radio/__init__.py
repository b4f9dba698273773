"""What a signal says of a place."""
