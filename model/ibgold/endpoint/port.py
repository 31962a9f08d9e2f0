"""Moved to `link.attributes`."""

from ibgold.endpoint.link.attributes import DEFAULT_GID_PREFIX, VIOLATION_COUNTERS, apply_fields

__all__ = ["DEFAULT_GID_PREFIX", "VIOLATION_COUNTERS", "apply_fields"]
