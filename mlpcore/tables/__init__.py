"""Tables: files and DataFrames in, arrays out. All but `options` needs the `tables` extra."""

from typing import TYPE_CHECKING

from mlpcore.extras import require

if TYPE_CHECKING:
    from mlpcore.tables.frames import read_table
    from mlpcore.tables.quotes import read_quotes
    from mlpcore.tables.series import Windows, windows
    from mlpcore.tables.table import TableError

__all__ = ["TableError", "Windows", "read_quotes", "read_table", "windows"]

# Imported on first use, so that `options` can be imported without pyarrow.
_HOMES = {
    "TableError": "table",
    "Windows": "series",
    "read_quotes": "quotes",
    "read_table": "frames",
    "windows": "series",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(require(f"{__name__}.{_HOMES[name]}", extra="tables"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
