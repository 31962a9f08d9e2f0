"""The link layer of one port. `port.LinkPort` puts its parts together."""

from ibgold.endpoint.link.checks import check_frame

__all__ = ["check_frame"]
