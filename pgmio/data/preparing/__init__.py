"""From chunks to new variables and their codes, for learning."""
