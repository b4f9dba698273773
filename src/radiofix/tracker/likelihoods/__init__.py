"""The emission: what each kind of evidence says of each cell. The kinds add up."""
