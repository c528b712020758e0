"""Learning latent-class naive Bayes models."""
