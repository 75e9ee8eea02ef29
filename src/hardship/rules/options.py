"""Kept until its importers take `RuleOptions` from `hardship.options`."""

from hardship.options import RuleOptions

__all__ = ["RuleOptions"]
