"""OpenVINO, for prediction: fixed shapes, no copies of rows or answers, and the precision pinned.

Left alone it picks bfloat16 where it can, and asked for a precision that it lacks it silently uses float32.
Its int8 graph comes from ONNX Runtime's quantizer, as OpenVINO's own (NNCF) needs the telemetry package.
"""

import numpy as np
import openvino

from ..workloads import BFLOAT16, FULL, INT8, ONE_ROW, TRAIN, Workload
from . import NotTimed
from .onnx_graph import GraphRunner

HINTS = {FULL: "f32", BFLOAT16: "bf16", INT8: "f32"}  # for the layers that are not quantized
OPERAND_TYPES = {FULL: {"f32"}, BFLOAT16: {"bf16"}, INT8: {"u8", "i8"}}

core = openvino.Core()


class Entry(GraphRunner):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.task != TRAIN

    def load(self, graph: bytes) -> None:
        workload, model = self.workload, core.read_model(graph)
        model.reshape([1 if workload.task == ONE_ROW else workload.n_rows, workload.sizes[0]])
        settings = {
            "INFERENCE_PRECISION_HINT": HINTS[workload.precision],
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_HYPER_THREADING": True,  # a virtual machine's two cores may be siblings
        }
        compiled = core.compile_model(model, "CPU", settings)
        layers = [operation.get_rt_info() for operation in compiled.get_runtime_model().get_ops()]
        in_use = {
            layer["runtimePrecision"].astype(str)
            for layer in layers
            if layer["layerType"].astype(str) in ("FullyConnected", "MatMul")
        }
        if not in_use & OPERAND_TYPES[workload.precision]:
            raise NotTimed("unsupported here")
        self.request = compiled.create_infer_request()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.request.infer(rows, share_inputs=True, share_outputs=True)[0]
