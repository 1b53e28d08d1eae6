"""Read IP addresses as numbers that keep neighbouring networks close."""

from __future__ import annotations

import ipaddress
import math
from collections.abc import Collection

import numpy as np

from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.cells.odd import OddCells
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


def read_addresses(column: Column, missing: Collection[str]) -> tuple[np.ndarray, OddCells]:
    """Each row's address as a number, NaN where it is missing or odd."""
    texts, places = column.distinct()
    gaps = np.array([is_gap(text, missing) for text in texts], bool)
    values = np.where(gaps, np.nan, np.array(list(map(address_number, texts)), float))
    odd = OddCells.of(column, (np.isnan(values) & ~gaps)[places], "which is not an IP address")
    return values[places], odd
