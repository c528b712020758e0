"""Structure learning for Bayesian networks."""
