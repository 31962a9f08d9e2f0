"""Firmware in C or C++, compiled for the host and run in a process of its own."""
