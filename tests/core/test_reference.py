import json
from pathlib import Path

import numpy as np
import pytest
from cases import HEADS, loss_named, problem

from mlpcore import LBFGS, MLP
from mlpcore.network.activations import HIDDEN
from mlpcore.reference import Reference, activation, row_losses

OPTIONS = [{}, {"bias": False}, {"l1": 0.01, "l2": 0.1}, {"dropout": 0.3}, {"l2": 0.5, "averaging": "batch"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("output", "loss"), HEADS)
def test_gradient_matches_finite_differences(output, loss, options):
    net = MLP(
        [3, *[3] * len(HIDDEN), 3],
        activation=HIDDEN,
        output=output,
        loss=loss_named(loss, 3),
        label_smoothing=0.1 * (output in ("softmax", "sigmoid")),
        dtype="float64",
        seed=1,
        **options,
    )
    net.weights += np.random.default_rng(0).normal(0, 0.1, net.weights.shape)
    reference = Reference(
        net, keeper=lambda _, layer, shape: np.random.default_rng(layer).random(shape) > 0.3
    )
    X, y = problem(net, 6)
    batch = X, reference.targets(y), np.linspace(0.5, 2, 6)
    _, gradients = reference.loss_and_gradients(*batch)
    for values, gradient in zip(reference.matrices + reference.biases, gradients, strict=True):
        for index in np.ndindex(values.shape):
            losses = []
            for change in (1e-6, -2e-6, 1e-6):
                values[index] += change
                losses.append(reference.loss_and_gradients(*batch)[0])
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("run", json.loads((Path(__file__).parent / "original-runs.json").read_text()))
def test_the_original_program_is_reproduced(run, isa):
    settings = ("n_inputs", "hidden_neurons", "hidden_layers", "teaching_step", "momentum")
    net = MLP.classic(**{name: run[name] for name in settings})
    for layer, weights in zip(net.layers, run["initial_weights"], strict=True):
        layer.weights = weights
    reference = Reference(net)
    X = [[int(bit) for bit in row] for row in run["inputs"]]
    losses = [
        net.train(X, run["goals"], epochs=run["epochs"]).loss,
        reference.train(X, run["goals"], epochs=run["epochs"]),
    ]
    final = np.concatenate([np.ravel(weights) for weights in run["final_weights"]])
    for learner, loss in zip((net, reference), losses, strict=True):
        np.testing.assert_allclose(loss, run["epoch_loss"], atol=1e-4, rtol=0)
        np.testing.assert_allclose(learner.weights, final, atol=1e-4, rtol=0)
        np.testing.assert_allclose(learner.predict(X), run["final_outputs"], atol=1e-4, rtol=0)


def test_unknown_kinds_are_refused():
    z = np.zeros((1, 1))
    with pytest.raises(ValueError, match="activation named 'mish'"):
        activation("mish")
    for loss, output in (("hinge", "linear"), ("cross_entropy", "linear"), ("poisson", "sigmoid")):
        with pytest.raises(ValueError, match=loss):
            row_losses(loss, output, z, z)
    with pytest.raises(ValueError, match="LBFGS"):
        Reference(MLP([1, 1], optimizer=LBFGS())).train(z, z, epochs=1)
