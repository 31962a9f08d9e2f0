"""Memory that a peer may reach with a key."""

from dataclasses import dataclass, field

ACCESSES = ("read", "write", "atomic")


@dataclass(eq=False)
class MemoryRegion:
    """`data` is the memory itself, which a test may read and change at any time."""

    address: int
    r_key: int
    data: bytearray = field(repr=False)
    access: tuple[str, ...] = ACCESSES
    written: int = 0  # the bytes that peers' Writes have put here, without duplicates

    def holds(self, address: int, length: int) -> bool:
        return self.address <= address and address + length <= self.address + len(self.data)

    def read(self, address: int, length: int) -> bytes:
        return bytes(self.data[address - self.address : address - self.address + length])

    def write(self, address: int, data: bytes) -> None:
        self.data[address - self.address : address - self.address + len(data)] = data
