"""Tables: files and DataFrames in, arrays out. This package needs the `tables` extra."""

from mlpcore.extras import require

require("pyarrow", extra="tables")

from mlpcore.tables.frames import read_table  # noqa: E402
from mlpcore.tables.quotes import read_quotes  # noqa: E402
from mlpcore.tables.series import Windows, windows  # noqa: E402
from mlpcore.tables.table import TableError  # noqa: E402

__all__ = ["TableError", "Windows", "read_quotes", "read_table", "windows"]
