"""Building RTL, and running a bench in a simulator."""
