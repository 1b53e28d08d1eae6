# The interface of kernels.pyx, which is built as _<isa>_<dtype> for each instruction set and precision.
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from mlpcore.engine import Clock, Piece

class Network:
    def __init__(
        self,
        weights: np.ndarray,
        layers: Sequence[tuple[int, int, str, int, int]],
        has_bias: bool,
        loss: str,
        loss_parameters: Sequence[float],
    ) -> None: ...
    def layers_to_narrow(self, arithmetic: str) -> list[int]: ...
    def freeze(self, layers: Sequence[tuple[str, Sequence[np.ndarray]]]) -> None: ...
    def predict(self, X: object) -> np.ndarray | None: ...
    def populate(self, x: object) -> bool | None: ...
    def calculate(self) -> np.ndarray | None: ...
    def recall(self, x: object) -> tuple[int, np.ndarray] | None: ...

class Predictor:
    block_rows: int
    def __init__(
        self, network: Network, n_rows: int, sample: Piece | None, threads: int, derivatives: bool = False
    ) -> None: ...
    def predict(self, inputs: Piece, first: int, outputs: np.ndarray) -> bool: ...
    def losses(
        self,
        inputs: Piece,
        targets: Piece,
        weights: Piece | None,
        first: int,
        end: int,
        label_smoothing: float,
    ) -> list[float]: ...

class EnsemblePredictor:
    def __init__(
        self, networks: list[Network], block_rows: int, threads: int, sparse: bool, shared: bool
    ) -> None: ...
    def sums(
        self,
        entries: np.ndarray,
        columns: np.ndarray | None,
        starts: np.ndarray | None,
        weights: np.ndarray,
        bias: np.ndarray,
    ) -> np.ndarray | None: ...

class Trainer:
    order: np.ndarray
    most_threads: int
    work: float
    penalties: list[float]
    position: int
    micro_batches: int
    micro_batch_size: int
    failed: bool
    def __init__(
        self,
        network: Network,
        hyper: Mapping[str, object],
        *,
        n_moments: int,
        n_rows: int,
        rows: np.ndarray | None,
        batch_size: int,
        epochs: float,
        nonzeros: float,
        ramps: Sequence[tuple[int, int]],
        rounded: Sequence[int],
        threads: int,
    ) -> None: ...
    def configure(self, hyper: Mapping[str, object]) -> None: ...
    def start(self, clock: Clock) -> None: ...
    def load(self, moments: np.ndarray) -> None: ...
    def store(self, moments: np.ndarray) -> Clock | None: ...
    def run(
        self,
        inputs: Piece,
        targets: Piece,
        weights: Piece | None,
        epochs: int,
        target_loss: float,
        seconds: float,
        threads: int,
    ) -> list[float]: ...

def fma_peak(arithmetic: str) -> float: ...

class Kernels(Protocol):
    HAS_BFLOAT16_INSTRUCTION: bool
    HAS_BYTE_INSTRUCTION: bool
    Network: type[Network]
    Predictor: type[Predictor]
    EnsemblePredictor: type[EnsemblePredictor]
    Trainer: type[Trainer]
    def fma_peak(self, arithmetic: str) -> float: ...
