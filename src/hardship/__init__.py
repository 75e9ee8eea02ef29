"""Household poverty analysis, from register files to a report that is safe to hand out."""
