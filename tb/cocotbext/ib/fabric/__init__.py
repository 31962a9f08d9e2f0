"""RTL on a fabric with real OpenSM."""
