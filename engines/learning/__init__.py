"""Learners. Each is a function from a dataset and options to a model."""
