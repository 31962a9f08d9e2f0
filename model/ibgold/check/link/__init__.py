"""The link layer: link packets and credits."""
