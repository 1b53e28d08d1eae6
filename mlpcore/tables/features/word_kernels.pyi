import numpy as np

def count_words(texts: list[str], counts: np.ndarray, hashes: np.ndarray, indptr: np.ndarray) -> None: ...
def weigh_words(
    counts: np.ndarray,
    hashes: np.ndarray,
    starts: np.ndarray,
    known: np.ndarray,
    idf: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None: ...
