"""Exact inference: orders and plans, circuits, and the executors that run them."""
