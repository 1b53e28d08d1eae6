"""Local clocks in named time zones. pandas does the work, since Arrow may lack a list of zones on Windows."""

from __future__ import annotations

import numpy as np

from mlpcore.extras import require
from mlpcore.tables.arrow import pa, pc


def local_clock(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Timestamps that have a zone, as its clocks showed them."""
    bare = pa.timestamp(cells.type.unit)
    if cells.type.tz == "UTC":
        return cells.cast(bare)
    return pa.chunked_array([pa.array(cells.to_pandas().dt.tz_localize(None), bare)])


def zoned_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """What Arrow's cast to text gives: the local clock, and then "Z" or an offset such as "+0900"."""
    clock = local_clock(cells)
    ahead = pc.subtract(clock, cells.cast(clock.type)).combine_chunks().dictionary_encode()
    minutes = [int(one.total_seconds() / 60) for one in ahead.dictionary.to_pylist()]
    offsets = [f"{'-' if one < 0 else '+'}{abs(one) // 60:02}{abs(one) % 60:02}" for one in minutes]
    endings = "Z" if cells.type.tz == "UTC" else pa.array(offsets, pa.string()).take(ahead.indices)
    return pc.binary_join_element_wise(clock.cast(pa.string()), endings, "")


def instants_of(clock: np.ndarray, zone: str) -> np.ndarray:
    """Whole seconds of a zone's clock, in UTC. A repeated time is its first; a skipped one, the gap's end."""
    local = require("pandas", extra="tables").DatetimeIndex(clock.astype(np.int64).astype("datetime64[s]"))
    zoned = local.tz_localize(zone, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward")
    return np.asarray(zoned.tz_convert(None), "datetime64[s]").astype(np.int64)
