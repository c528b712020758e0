"""Searches for a network's graph, on compiled counting."""
