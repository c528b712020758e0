"""Learning probabilistic decision graphs."""
