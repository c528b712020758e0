"""Parameter estimation for a Bayesian network whose graph is known."""
