"""Fitting variables to a table's columns: their states or bins."""
