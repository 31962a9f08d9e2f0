"""The physical layer: symbols, lanes and training."""
