"""Inference, learning, and the study that compares the three languages."""
