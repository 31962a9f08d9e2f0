"""Follows RC and UC connections, on InfiniBand and on RoCE alike."""
