"""Moved to `link.credits`."""

from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP, UPDATE_PERIOD, WATCHDOG_TIME, VlCredits

Lane = VlCredits

__all__ = ["LONGEST_UPDATE_GAP", "UPDATE_PERIOD", "WATCHDOG_TIME", "Lane", "VlCredits"]
