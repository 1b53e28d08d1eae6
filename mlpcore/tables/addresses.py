"""Read IP addresses as numbers that keep neighbouring networks close."""

from __future__ import annotations

import ipaddress
import math

import numpy as np

from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.table import Column


def address_number(text: str) -> float:
    """An IPv4 address as its 32 bits, an IPv6 one as 2**32 plus its first 48, and anything else as NaN."""
    octets = text.split(".")
    if len(octets) == 4 and all(octet.isdecimal() and len(octet) < 4 for octet in octets):
        try:
            return float(int.from_bytes(bytes(map(int, octets)), "big"))
        except ValueError:
            return math.nan
    try:
        address = ipaddress.IPv6Address(text)
    except ValueError:
        return math.nan
    return float(int(address.ipv4_mapped) if address.ipv4_mapped else 2**32 + (int(address) >> 80))


def is_address(text: str) -> bool:
    return not math.isnan(address_number(text))


def read_addresses(column: Column, notation: Notation) -> np.ndarray:
    """Each row's address as a number, NaN where it is missing."""
    return column.parsed(address_number, lambda text: is_gap(text, notation.missing), "an IP address")
