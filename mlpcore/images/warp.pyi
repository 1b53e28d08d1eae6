import numpy as np

def warp_rows(
    rows: np.ndarray, indices: np.ndarray, seed: int, limits: dict[str, float], out: np.ndarray
) -> None: ...
