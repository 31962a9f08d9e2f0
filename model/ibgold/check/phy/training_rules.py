"""The rules of training, under their former module's name."""

from ibgold.check.phy.rules import BAD_END, NO_LINK, RETRAIN

__all__ = ["BAD_END", "NO_LINK", "RETRAIN"]
