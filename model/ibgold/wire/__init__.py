"""Headers, CRCs, data packets and link packets."""
