"""Reading the user's RTL: its files, its ports, and how ibgold.toml maps them."""
