"""How wires carry packets. The bench and the readers of captures share this."""
