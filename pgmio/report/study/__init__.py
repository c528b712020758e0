"""The report that `compare` writes."""
