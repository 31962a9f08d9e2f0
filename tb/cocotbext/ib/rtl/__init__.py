"""Reading the user's RTL: its ports, and how ibgold.toml maps them."""
