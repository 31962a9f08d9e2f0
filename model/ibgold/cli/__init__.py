"""The ibgold command: one thin module for each subcommand."""
