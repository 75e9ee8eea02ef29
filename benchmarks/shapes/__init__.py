"""Fresh inputs for the sweep, a module per analysis.

Each has `SHAPES`: by name, the usual number of rows and a function `(rows, rng) -> Example`.
"""
