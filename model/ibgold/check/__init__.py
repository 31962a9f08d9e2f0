"""Rules, findings and the diagnosis of known mistakes."""

from ibgold.check import rules, conversation_rules  # noqa: I001 - in the order that they are listed

__all__ = ["conversation_rules", "rules"]  # importing them fills RULES
