"""Packets written as text: hex, dumps, literals, memory files and logs."""
