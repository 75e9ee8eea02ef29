"""Files and frames in; checked and coded columns out."""

from hardship.tables.categories import Categories, categories, identifiers, unique_identifiers
from hardship.tables.dates import dates, periods
from hardship.tables.numbers import numbers, typed
from hardship.tables.read import Source, as_table, read_table
from hardship.tables.table import Table
from hardship.tables.yes_no import yes_no

__all__ = [
    "Categories",
    "Source",
    "Table",
    "as_table",
    "categories",
    "dates",
    "identifiers",
    "numbers",
    "periods",
    "read_table",
    "typed",
    "unique_identifiers",
    "yes_no",
]
