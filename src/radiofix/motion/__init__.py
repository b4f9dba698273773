"""Steps and heading, from a phone's motion sensors."""
