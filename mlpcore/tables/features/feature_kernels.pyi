import numpy as np

from mlpcore.base.sparse import SparseRows

STANDARDISED: int
QUANTILE: int
RAMPS: int
KNOTS: int
CYCLE: int
MISSING: int
ONE_HOT: int
CODES: int
WORDS: int

def fill_dense(
    values: np.ndarray, steps: np.ndarray, constants: np.ndarray, texts: SparseRows, inputs: np.ndarray
) -> None: ...
def fill_sparse(
    values: np.ndarray,
    steps: np.ndarray,
    constants: np.ndarray,
    texts: SparseRows,
    room: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None: ...

class RowWriter:
    def __init__(self, steps: np.ndarray, constants: np.ndarray, room: int, is_sparse: bool) -> None: ...
    def write(
        self, values: np.ndarray, texts: SparseRows | None = None
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]: ...
