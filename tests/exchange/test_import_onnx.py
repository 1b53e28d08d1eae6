"""ONNX graphs give the predictions of ONNX Runtime and PyTorch, or are refused by name."""

import numpy as np
import pytest

from mlpcore import MLP

onnx = pytest.importorskip("onnx")

CONSTANTS = """<
    float[4, 3] w = {1, -2, 3, 0.5, 1, -1, 2, 0, 1, -1, 0.3, 2}, float[3] b = {0.1, -0.2, 0.3},
    float[3] v = {1, 2, 3}, float[3, 3] u = {1, 2, 0, -1, 1, 0.5, 0, 1, -2}, float[4] m = {1, 2, 3, 4},
    int64[2] halves = {-1, 2}, int64[2] whole = {-1, 4}, bool yes = {1}, float half = {0.5}
>"""


def graph_file(folder, nodes, shape="N, 4"):
    text = f'<ir_version: 8, opset_import: ["" : 17]> g (float[{shape}] x) => (float[N, 3] y) {CONSTANTS}'
    onnx.save(onnx.parser.parse_model(f"{text} {{ {nodes} }}"), path := folder / "graph.onnx")
    return path


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Gemm<alpha = 0.5, beta = 2.0>(x, w, b) c = Relu(a) y = Gemm<transB = 1>(c, u)",
        "a = MatMul(x, w) c = Add(b, a) d = Tanh(c) t = Transpose(u) e = MatMul(d, t) y = Softmax(e)",
        "a = Sub(x, m) c = Div(a, m) d = Gemm(c, w) e = Sigmoid(d) f = Mul(e, v) y = Sub(b, f)",
        "a = Gemm(x, w) c = Relu(a) d = BatchNormalization(c, v, b, b, v) e = Dropout(d) y = Gemm(e, u)",
        "a = Reshape(x, halves) c = Reshape(a, whole) d = Gemm(c, w) e = Relu(d) y = Tanh(e)",
    ],
)
def test_same_as_onnx_runtime(nodes, run_onnx, rng, tmp_path):
    path, rows = graph_file(tmp_path, nodes), rng.normal(size=(5, 4)).astype(np.float32)
    np.testing.assert_allclose(MLP.from_onnx(path).predict(rows), run_onnx(path, rows)["y"], 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("nodes", "shape", "cause"),
    [
        ("a = Gemm(x, w) y = LeakyRelu(a)", "N, 4", "LeakyRelu"),
        ("a = Gemm(x, w) y = LogSoftmax(a)", "N, 4", "LogSoftmax.*Softmax in its place"),
        ("a = Gemm(x, w) c = Gemm(a, u) y = Add(a, c)", "N, 4", "branch"),
        ("a = Gemm(x, w) y = Mul(a, a)", "N, 4", "branch"),
        ("a = Gemm(x, w) y = Softmax<axis = 0>(a)", "N, 4", "whole row"),
        ("a = Gemm(x, w) y = Softmax<axis = 0>(a)", "3, 4", "whole row"),
        ("a = Gemm(x, w) y = Div(v, a)", "N, 4", "rows first"),
        ("a = Gemm(x, w) y = Add(a, u)", "3, 4", "differently"),
        ("a = Gemm(x, w) y = Dropout(a, half, yes)", "N, 4", "training mode"),
        ("a = Gemm(x, w) y = Transpose(a)", "N, 4", "Transpose"),
        ("y = MatMul(x, w)", "N, 2, 4", "whole row"),
        ("y = MatMul(x, w)", "N, T, 4", "fixed size"),
        ("y = MatMul(x, w)", "N, 4000000000", "fixed size"),
        ("y = Identity(x)", "N, 3", "no dense layer"),
    ],
)
def test_refusals_name_the_cause(nodes, shape, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        MLP.from_onnx(graph_file(tmp_path, nodes, shape))


@pytest.mark.parametrize("content", [b"", b"not a graph at all"])
def test_other_files_are_refused(content, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ValueError, match="not an ONNX model"):
        MLP.from_onnx(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_same_as_pytorch(dynamo, tmp_path):
    torch = pytest.importorskip("torch")
    if dynamo:
        pytest.importorskip("onnxscript")
    nn = torch.nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            hidden = [nn.Linear(12, 50), nn.BatchNorm1d(50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 4, False)]
            self.layers = nn.Sequential(*hidden, nn.Tanh(), nn.Linear(4, 1), nn.Sigmoid())

        def forward(self, x):
            return self.layers((x.view(x.size(0), -1) - 0.1) / 0.3).squeeze(-1)

    torch.manual_seed(0)
    network, rows, path = Network(), torch.randn(20, 3, 4), tmp_path / "m.onnx"
    network(rows)  # moves the batch statistics
    batch = {"dynamic_shapes": ({0: "rows"},)} if dynamo else {"dynamic_axes": {"x": {0: "rows"}}}
    torch.onnx.export(network.eval(), (rows[:2],), path, input_names=["x"], dynamo=dynamo, **batch)
    np.testing.assert_allclose(MLP.from_onnx(path).predict(rows.numpy()), network(rows).detach(), atol=1e-5)
