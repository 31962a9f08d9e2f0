"""The device: link state, credits, arbitration, and the two management agents."""
