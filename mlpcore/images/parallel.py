"""Shares a range of images among threads, for compiled loops that release the GIL."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def share_out(work: Callable[[slice], None], n_items: int, piece: int, threads: int) -> None:
    """Call `work` on each piece of the range. No thread outlives the call, so forking stays safe."""
    waiting = deque(slice(start, start + piece) for start in range(0, n_items, piece))
    n_helpers = min(threads, len(waiting) // 2) - 1

    def take_pieces() -> None:
        try:
            while waiting:
                try:
                    part = waiting.popleft()
                except IndexError:  # another thread took the last
                    return
                work(part)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    with ThreadPoolExecutor(max(n_helpers, 1)) as pool:
        helpers = [pool.submit(take_pieces) for _ in range(n_helpers)]
        take_pieces()
        for helper in helpers:
            helper.result()
