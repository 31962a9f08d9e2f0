"""Golden requests and replies, for benches and unit tests that have no Python."""
