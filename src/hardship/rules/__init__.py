"""Deprivation rules: an expert's mapping from raw answers to degrees between 0 and 1."""
