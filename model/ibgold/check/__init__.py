"""Rules, findings and the diagnosis of known mistakes."""

from ibgold.check import conversation_rules, rules

__all__ = ["conversation_rules", "rules"]  # importing them fills RULES
