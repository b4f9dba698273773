"""How the signal model is learned: from traffic, from a survey, and online."""
