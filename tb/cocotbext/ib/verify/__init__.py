"""`ibgold verify` on RTL: the suite, spread over simulators."""
