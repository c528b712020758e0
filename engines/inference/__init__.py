"""Exact inference: orders and plans, circuits, and the executors that run them."""

from pgmio.engines.inference.models import effective_size, full_circuit, solver_for

__all__ = ["effective_size", "full_circuit", "solver_for"]
