"""Learning algorithms and the mathematics they share."""
