"""Searches for a network's graph, on complete rows."""
