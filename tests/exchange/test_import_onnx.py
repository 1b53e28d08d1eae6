"""ONNX graphs give the predictions of ONNX Runtime and PyTorch, or are refused by name."""

import numpy as np
import pytest

from mlpcore import MLP

onnx = pytest.importorskip("onnx")

CONSTANTS = """<
    float[4, 3] w = {1, -2, 3, 0.5, 1, -1, 2, 0, 1, -1, 0.3, 2}, float[3] b = {0.1, -0.2, 0.3},
    float[3] v = {1, 2, 3}, float[3, 3] u = {1, 2, 0, -1, 1, 0.5, 0, 1, -2}, float[4] m = {1, 2, 3, 4},
    int64[2] halves = {-1, 2}, int64[2] whole = {-1, 4}, bool yes = {1}, float half = {0.5},
    float one = {1}, float root = {0.70710678}, float steep = {1.702}, float slope = {0.01}, int64 two = {2}
>"""


def graph_file(folder, nodes, shape="N, 4", kind="float"):
    text = f'<ir_version: 8, opset_import: ["" : 17]> g ({kind}[{shape}] x) => (float[N, 3] y) {CONSTANTS}'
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
        "a = Gemm(x, w) c = Sigmoid(a) d = Mul(c, a) e = LeakyRelu(d) y = Gemm(e, u)",
        "a = Gemm(x, w) c = Mul(half, a) d = Mul(a, root) e = Erf(d) f = Add(one, e) y = Mul(c, f)",
        "a = Gemm(x, w) c = Mul(a, slope) d = Max(a, c) e = Gemm(d, u) y = LeakyRelu<alpha = 0.0>(e)",
    ],
)
def test_same_as_onnx_runtime(nodes, run_onnx, rng, tmp_path):
    path, rows = graph_file(tmp_path, nodes), rng.normal(size=(5, 4)).astype(np.float32)
    np.testing.assert_allclose(MLP.from_onnx(path).predict(rows), run_onnx(path, rows)["y"], 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("nodes", "shape", "cause"),
    [
        ("a = Gemm(x, w) y = Elu(a)", "N, 4", "Elu"),
        ("a = Gemm(x, w) y = Erf(a)", "N, 4", "Erf"),
        ("a = Gemm(x, w) y = LeakyRelu<alpha = 0.011>(a)", "N, 4", "LeakyRelu.*alpha=0.011"),
        ("a = Gemm(x, w) c = Mul(a, steep) d = Sigmoid(c) y = Mul(a, d)", "N, 4", "approximate gelu"),
        ("a = Gemm(x, w) c = Mul(a, v) d = Sigmoid(c) y = Mul(a, d)", "N, 4", "no known activation"),
        ("a = Gemm(x, w) c, y = Dropout(a)", "N, 4", "its output"),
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


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul", "Div"])
def test_integer_arithmetic_is_refused(operator, tmp_path):
    nodes = f"a = {operator}(x, two) c = Cast<to = 1>(a) y = Gemm(c, w)"
    with pytest.raises(ValueError, match=f"{operator} node does integer arithmetic"):
        MLP.from_onnx(graph_file(tmp_path, nodes, kind="int64"))


def test_integers_may_come_in(run_onnx, rng, tmp_path):
    path = graph_file(
        tmp_path, "a = Flatten(x) c = Cast<to = 1>(a) d = Div(c, m) y = Gemm(d, w)", kind="uint8"
    )
    rows = rng.integers(0, 256, (5, 4), np.uint8)
    np.testing.assert_allclose(MLP.from_onnx(path).predict(rows), run_onnx(path, rows)["y"], 1e-5, 1e-4)


@pytest.mark.filterwarnings("ignore:.*converge")
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "value", "values"])
def test_same_as_scikit_learn(task, scaled, rng, tmp_path):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X = rng.normal(3, 2, (60, 4)).astype(np.float32)
    towns = np.array(["Ayr", "Bath", "Cork"])[X[:, :3].argmax(axis=1)]
    y = {"binary": X[:, 0] > 3, "multiclass": towns, "multilabel": X > 3, "value": X[:, 0], "values": X}[task]
    model = (MLPRegressor if "value" in task else MLPClassifier)(
        hidden_layer_sizes=5, max_iter=9, random_state=0
    )
    model = (make_pipeline(StandardScaler(), model) if scaled else model).fit(X, y)
    onnx.save(skl2onnx.to_onnx(model, X[:1]), path := tmp_path / "m.onnx")
    expected = model.predict(X) if "value" in task else model.predict_proba(X)
    expected = expected[:, 1] if task == "binary" else expected
    np.testing.assert_allclose(MLP.from_onnx(path).predict(X), expected, 1e-5, 1e-5)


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "opset"), [(False, 17), (False, 20), (True, 18), (True, 20)])
def test_pytorchs_activations_are_recognised(dynamo, opset, tmp_path):
    torch = pytest.importorskip("torch")
    if dynamo:
        pytest.importorskip("onnxscript")
    torch.manual_seed(0)
    nn, rows, path = torch.nn, 3 * torch.randn(20, 4), tmp_path / "m.onnx"

    def exported(*activations):
        network = nn.Sequential(*(part for each in activations for part in (nn.Linear(4, 4), each))).eval()
        torch.onnx.export(network, (rows[:2],), path, dynamo=dynamo, opset_version=opset)
        return network

    network, ours = exported(nn.SiLU(), nn.LeakyReLU(), nn.GELU()), MLP.from_onnx(path)
    assert (*ours.activations, ours.output) == ("silu", "leaky_relu", "gelu")
    np.testing.assert_allclose(ours.predict(rows.numpy()), network(rows).detach(), atol=1e-5)
    exported(nn.GELU("tanh"))
    with pytest.raises(ValueError, match="approximate gelu"):
        MLP.from_onnx(path)


@pytest.mark.skipif(not onnx.defs.has("Swish"), reason="Swish came with opset 24")
def test_swish_is_silu(tmp_path):
    model = onnx.load(path := graph_file(tmp_path, "a = Gemm(x, w) y = Swish(a)"))
    model.opset_import[0].version = 24
    onnx.save(model, path)
    assert MLP.from_onnx(path).output == "silu"
