"""Learning Bayesian networks: a search for the graph, then its tables."""
