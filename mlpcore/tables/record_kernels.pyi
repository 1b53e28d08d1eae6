from collections.abc import Sequence

import numpy as np

from mlpcore.tables.records import CellRule

class RecordReader:
    def __init__(self, rules: Sequence[CellRule], places: Sequence[int], width: int) -> None: ...
    def read(self, source: object) -> np.ndarray | None: ...
