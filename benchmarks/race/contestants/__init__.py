"""The contestants. Each module has an `Entry` that drives one library as fast as it will go."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..problems import Problem
from ..workloads import FULL, Workload

# No peer may report home. OpenVINO falls back on a stub where its telemetry package cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

# Name -> module, in running order: the quick peers first, so that the slow ones need fewer repeats.
CONTESTANTS = {
    "mlpcore": "with_mlpcore",
    "mlpcore-frozen": "with_mlpcore_frozen",
    "jax": "with_jax",
    "onnxruntime": "with_onnxruntime",
    "onnxruntime-dynamic": "with_onnxruntime_dynamic",
    "openvino": "with_openvino",
    "fann": "with_fann",
    "pytorch": "with_pytorch",
    "pytorch-compiled": "with_pytorch_compiled",
    "scikit-learn": "with_sklearn",
    "reference": "with_reference",
}
OURS = ("mlpcore", "mlpcore-frozen")


class NotTimed(Exception):
    """The contestant has no time for this workload. The message takes its place in the table."""


class Contestant:
    """Only `train`, `predict` and the row predictor are timed."""

    def __init__(self, workload: Workload, problem: Problem, threads: int) -> None:
        self.workload, self.problem, self.threads = workload, problem, threads

    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.precision == FULL

    def reset(self) -> None:
        """Build the network with the problem's first weights and a new optimizer."""
        raise NotImplementedError

    def train(self) -> None:
        """Run all epochs, shuffled, keeping each one's loss."""
        raise NotImplementedError

    def predict(self, rows: Any) -> Any:
        raise NotImplementedError

    def row_predictor(self) -> Callable:
        return self.predict

    def rows(self, X: np.ndarray) -> Any:
        """Rows in the form that the library likes best."""
        return X

    def row(self, x: np.ndarray) -> Any:
        return self.rows(x[None])
