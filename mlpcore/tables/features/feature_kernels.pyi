import numpy as np

STANDARDISED: int
QUANTILE: int
RAMPS: int
CYCLE: int
MISSING: int
ONE_HOT: int

def fill_rows(values: np.ndarray, steps: np.ndarray, constants: np.ndarray, inputs: np.ndarray) -> None: ...
