"""Packet files, read and written."""
