"""The back ends for a device that is software: one for each table of ibgold.toml."""
