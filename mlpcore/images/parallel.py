"""Shares a range of images among threads, for compiled loops that release the GIL."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def share_out(work: Callable[[slice], None], n_items: int, piece: int, threads: int) -> None:
    """Call `work` on each piece of the range. No thread outlives the call, so forking stays safe."""
    pieces = [slice(start, start + piece) for start in range(0, n_items, piece)]
    if min(threads, len(pieces)) <= 1:
        for part in pieces:
            work(part)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, pieces))
