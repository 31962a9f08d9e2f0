"""Rules, findings and the diagnosis of known mistakes."""
