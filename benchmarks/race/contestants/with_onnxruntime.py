"""ONNX Runtime, for prediction, with all optimisations on. Its int8 here is static: calibrated beforehand."""

import numpy as np
import onnxruntime

from ..workloads import BFLOAT16, TRAIN, Workload
from .onnx_graph import GraphRunner


class Entry(GraphRunner):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.task != TRAIN and workload.precision != BFLOAT16

    def load(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.outputs = [self.session.get_outputs()[0].name]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.session.run(self.outputs, {"X": rows})[0]
