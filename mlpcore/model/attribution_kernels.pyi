import numpy as np

LEAST_CHANGE: float
PARTS: int

def product(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, weights: np.ndarray) -> np.ndarray: ...
def rescale(
    slopes: np.ndarray,
    sums: np.ndarray,
    outputs: np.ndarray,
    start_sums: np.ndarray,
    start_outputs: np.ndarray,
) -> None: ...
def add_effects(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    owners: np.ndarray,
    effects: np.ndarray,
) -> None: ...
