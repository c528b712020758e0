"""Learning a probabilistic decision graph, on complete rows."""
