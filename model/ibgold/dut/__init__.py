"""The host's side of any device under test, and the back ends that need no simulator."""
