"""From chunks to the codes of an existing model's variables."""
