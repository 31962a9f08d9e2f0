"""ibgold.toml: what a device is, and how to reach its RTL."""
