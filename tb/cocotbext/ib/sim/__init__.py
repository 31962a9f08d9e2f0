"""Building RTL, and running benches and the suite in a simulator."""
