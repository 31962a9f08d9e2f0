"""The checker of captures, which may start late and miss packets."""
