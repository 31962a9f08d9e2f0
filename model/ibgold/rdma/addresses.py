"""A user names a port by its LID or its IP address. Inside, both are numbers."""

import ipaddress

from ibgold.wire.headers import UNICAST_LIDS
from ibgold.wire.roce import IPV4_MAPPED, show_address

Address = int | str


def parse_address(address: Address, like: int | None = None) -> int:
    """`like` is an address that it must be of a kind with. Raises ValueError."""
    if isinstance(address, str):
        number = IPV4_MAPPED | int(ipaddress.IPv4Address(address))
    elif (number := address) not in UNICAST_LIDS:
        raise ValueError(f"a LID must be from 1 to 0xbfff, not {address:#x}")
    if like is not None and is_lid(like) != is_lid(number):
        raise ValueError(f"{show_address(like)} cannot reach {show_address(number)}")
    return number


def is_lid(address: int) -> bool:
    return address < IPV4_MAPPED


def as_given(address: int) -> Address:
    return address if is_lid(address) else show_address(address)


def parse_mac(text: str) -> int:
    """Raises ValueError."""
    try:
        data = bytes.fromhex(text.replace(":", " ").replace("-", " "))
    except ValueError:
        data = b""
    if len(data) != 6:
        raise ValueError(f"{text!r} is not a MAC address such as '02:00:00:00:00:01'")
    return int.from_bytes(data)
