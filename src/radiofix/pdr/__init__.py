"""Pedestrian dead reckoning: from a phone's motion to metres on the map."""
