"""Bytes with no marked bounds or byte order."""
