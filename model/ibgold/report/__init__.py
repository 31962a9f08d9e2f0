"""Findings and packets, for people and for programs."""
