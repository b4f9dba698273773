"""The site, readings, packets and time: what every other package shares."""
