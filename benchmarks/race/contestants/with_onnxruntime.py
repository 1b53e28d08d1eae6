"""ONNX Runtime, for prediction: a graph of Gemm nodes with all optimisations on."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from ..problems import layer_activations
from ..workloads import TRAIN, Workload
from . import Contestant


class Entry(Contestant):
    @staticmethod
    def can_run(workload: Workload) -> bool:
        return workload.task != TRAIN

    def reset(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        self.session = onnxruntime.InferenceSession(self.serialize(), options, ["CPUExecutionProvider"])
        self.outputs = [self.session.get_outputs()[0].name]

    def serialize(self) -> bytes:
        nodes, constants, value = [], [], "X"
        for number, activation in enumerate(layer_activations(self.workload)):
            arrays = self.problem.layers[number][: 1 if self.workload.classic else 2]
            names = [f"{letter}{number}" for letter in "Wb"[: len(arrays)]]
            constants += map(numpy_helper.from_array, arrays, names)
            nodes.append(helper.make_node("Gemm", [value, *names], [value := f"z{number}"]))
            if activation != "linear":
                nodes.append(helper.make_node(activation.capitalize(), [value], [value := f"a{number}"]))
        first = helper.make_tensor_value_info("X", TensorProto.FLOAT, ["rows", self.workload.sizes[0]])
        last = helper.make_tensor_value_info(value, TensorProto.FLOAT, ["rows", self.workload.sizes[-1]])
        graph = helper.make_graph(nodes, "mlp", [first], [last], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return model.SerializeToString()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.session.run(self.outputs, {"X": rows})[0]
