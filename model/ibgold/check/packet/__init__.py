"""One packet by itself: its length, its CRCs and its headers."""
