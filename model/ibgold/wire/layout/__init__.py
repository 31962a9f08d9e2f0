"""Bit layouts, each declared once."""

from ibgold.wire.layout.base import Layout, named, octets, table, titles, uint
from ibgold.wire.layout.field import Field, Octets, Table

__all__ = ["Field", "Layout", "Octets", "Table", "named", "octets", "table", "titles", "uint"]
