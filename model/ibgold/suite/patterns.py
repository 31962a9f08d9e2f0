"""Random values in pairs, so that every bit of a field is tried as 0 and as 1."""

import random


def complementary(rng: random.Random, **widths: int) -> list[dict[str, int]]:
    """A value for each field, and then its complement. Both values of a LID are unicast."""
    first = {
        name: rng.randrange(0x4000, 0xC000) if name.endswith("lid") else rng.getrandbits(width)
        for name, width in widths.items()
    }
    return [first, {name: value ^ (1 << widths[name]) - 1 for name, value in first.items()}]
