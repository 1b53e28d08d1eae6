"""The network as an ONNX graph of Gemm nodes, in float32 or int8, for ONNX Runtime and OpenVINO."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from ..problems import MARKED_ROWS, Problem, layer_activations, mark
from ..workloads import INT8, Workload
from . import Contestant


class GraphRunner(Contestant):
    """A contestant that predicts from an ONNX graph."""

    dynamic = False  # whether int8 takes its ranges from each batch, in place of the calibration rows

    def load(self, graph: bytes) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        workload, problem = self.workload, self.problem
        if workload.precision != INT8:
            self.load(float32_graph(workload, problem))
            return
        # Without VNNI, sums with 8-bit weights can saturate. 7 bits are as quick, so take the better answers.
        graphs = [int8_graph(workload, problem, self.dynamic, seven_bits) for seven_bits in (False, True)]
        self.load(min(graphs, key=self.error))

    def error(self, graph: bytes) -> float:
        self.load(graph)
        return mark(self.workload, self.problem, self.predict(self.problem.X)[:MARKED_ROWS])


def float32_graph(workload: Workload, problem: Problem) -> bytes:
    nodes, constants, value = [], [], "X"
    for number, activation in enumerate(layer_activations(workload)):
        arrays = problem.layers[number][: 1 if workload.classic else 2]
        names = [f"{letter}{number}" for letter in "Wb"[: len(arrays)]]
        constants += map(numpy_helper.from_array, arrays, names, strict=True)
        nodes.append(helper.make_node("Gemm", [value, *names], [value := f"z{number}"], f"layer{number}"))
        if activation != "linear":
            nodes.append(helper.make_node(activation.capitalize(), [value], [value := f"a{number}"]))
    first = helper.make_tensor_value_info("X", TensorProto.FLOAT, ["rows", workload.sizes[0]])
    last = helper.make_tensor_value_info(value, TensorProto.FLOAT, ["rows", workload.sizes[-1]])
    graph = helper.make_graph(nodes, "mlp", [first], [last], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, rows: np.ndarray) -> None:
        self.feeds = iter([{"X": rows}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def int8_graph(workload: Workload, problem: Problem, dynamic: bool, seven_bits: bool) -> bytes:
    model = onnx.load_from_string(float32_graph(workload, problem))
    options = {"per_channel": True, "reduce_range": seven_bits, "weight_type": quantization.QuantType.QInt8}
    with TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        if dynamic:
            quantization.quantize_dynamic(model, path, **options)
        else:
            quantization.quantize_static(
                model,
                path,
                _Calibration(problem.calibration),
                activation_type=quantization.QuantType.QUInt8,
                # Only the products' operands are rounded, so the last layer answers in float32.
                op_types_to_quantize=["Gemm"],
                extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},
                **options,
            )
        return path.read_bytes()
