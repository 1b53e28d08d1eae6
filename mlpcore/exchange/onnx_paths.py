"""Find the path that the rows take through an ONNX graph, from its input to its scores or values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpcore.exchange.chain import UnsupportedModelError
from mlpcore.exchange.onnx_graph import Value, onnx

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto, ValueInfoProto

FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)


def ends(graph: GraphProto) -> tuple[ValueInfoProto, Value]:
    """The graph's input, and the tensor that holds the network's outputs."""
    if not graph.node:
        raise ValueError("it has no nodes")
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    producers = {name: node for node in graph.node for name in node.output}
    zipped = {node.output[0] for node in graph.node if node.op_type == "ZipMap"}
    outputs = [
        value.name
        for value in graph.output
        if value.type.tensor_type.elem_type in FLOATS or value.name in zipped or len(graph.output) == 1
    ]
    if len(inputs) != 1 or len(outputs) != 1:
        raise UnsupportedModelError(
            f"expected one input and one float32 or float64 output, found {len(inputs)} and {len(outputs)}"
        )
    result = outputs[0]
    for node in reversed(graph.node):  # ZipMap only puts a label on each score.
        if node.op_type in ("Identity", "ZipMap") and node.output[0] == result:
            result = node.input[0]
    return inputs[0], _without_complement(graph, producers, result)


def _without_complement(graph: GraphProto, producers: dict[Value, NodeProto], result: Value) -> Value:
    """A classifier with sigmoid outputs p gives [1 - p, p], where a network gives only p."""
    concat = producers.get(result)
    if concat is None or concat.op_type != "Concat" or len(concat.input) != 2:
        return result
    complement, scores = producers.get(concat.input[0]), concat.input[1]
    if complement is None or complement.op_type != "Sub" or complement.input[1] != scores:
        return result
    minuends = (tensor for tensor in graph.initializer if tensor.name == complement.input[0])
    return scores if any((onnx.numpy_helper.to_array(tensor) == 1).all() for tensor in minuends) else result


def keep_only_ancestors(graph: GraphProto, result: Value) -> None:
    needed = {result}
    for i in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[i].output):
            del graph.node[i]
        else:
            needed.update(name for name in graph.node[i].input if name)
    del graph.output[:]
    graph.output.append(onnx.helper.make_empty_tensor_value_info(result))


def segments(graph: GraphProto, source: Value) -> list[list[NodeProto]]:
    """The nodes that the rows pass through, cut wherever one tensor carries them all.

    A segment is one node, or the nodes from where the path branches to where it joins.
    """
    carriers, path = {source}, []
    for node in graph.node:
        if node.op_type != "Shape" and not carriers.isdisjoint(node.input):
            carriers.update(name for name in node.output if name)
            path.append(node)
    last_use = {name: i for i, node in enumerate(path) for name in node.input if name in carriers}
    found, start, reach = [], 0, last_use.get(source, 0)
    for i, node in enumerate(path):
        # A later output, such as Dropout's mask, is a branch if anything uses it.
        reach = max([reach, *(last_use.get(name, 0) for name in node.output[1:])])
        if reach <= i:
            found.append(path[start : i + 1])
            start = i + 1
        reach = max(reach, last_use.get(node.output[0], 0))
    return found
