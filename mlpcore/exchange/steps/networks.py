"""The steps of a network, of a frozen one, and of an ensemble."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.exchange.steps.values import Activation, Constant, Layer, Value, where
from mlpcore.model.ensemble import LOGIT_OUTPUTS, Ensemble
from mlpcore.network.frozen import Frozen
from mlpcore.network.frozen_layer import FrozenLayer
from mlpcore.network.mlp import MLP


class Part(NamedTuple):
    """Some of a network's inputs, and their places among all of them."""

    inputs: Value
    places: np.ndarray | slice = slice(None)


def member_activations(network: MLP) -> tuple[str, ...]:
    """Each layer's activation in a member of an ensemble, as in `member_sums`."""
    return *network.activations, "linear" if network.output in LOGIT_OUTPUTS else network.output


def network_outputs(network: MLP, parts: list[Part], *, member: int | None = None) -> Value:
    """The network's outputs, or what it adds to an ensemble if it is the `member` with this number."""
    names = (*network.activations, network.output) if member is None else member_activations(network)
    for number, (layer, name) in enumerate(zip(network.layers, names, strict=True), 1):
        terms = [(inputs, layer.weights[places]) for inputs, places in parts]
        used = [term for term in terms if term[1].any()] or terms[:1]  # a member may ignore a kind of feature
        title = f"Layer {number}" if member is None else f"Network {member}, layer {number}"
        sums = Layer([(inputs.astype(network.dtype), own) for inputs, own in used], layer.bias).titled(title)
        parts = [Part(_activated(sums, name))]
    return parts[0].inputs


def frozen_outputs(frozen: Frozen, inputs: Value) -> Value:
    """A bfloat16 layer is computed in float32, as on a processor without that type."""
    for number, layer in enumerate(frozen.layers, 1):
        if layer.precision == "int8":
            sums = _int8_sums(layer, inputs, f"Layer {number}")
        else:
            sums = Layer([(inputs, layer.weights)], layer.bias).titled(f"Layer {number}")
        inputs = _activated(sums, layer.activation)
    return inputs


def _int8_sums(layer: FrozenLayer, inputs: Value, title: str) -> Value:
    """As `FrozenLayer` defines them. The last step rounds once, as the engine does.

    A difference in the last bit could move an input of the next layer by a whole level.
    """
    unrounded = (inputs - layer.lows) * layer.gains
    fits = (unrounded >= -0.5) & (unrounded < 255.5)
    levels = (
        where(fits, unrounded, 0).apply("Round").astype(np.int16).titled(f"{title}: the inputs as levels")
    )
    exact = Layer([(levels, layer.weights)], None)
    outliers = where(fits, 0, unrounded).titled("The rare input that is not from 0 to 255 stays a float")
    scales = Constant(layer.scales, np.float32)
    start = Layer([(outliers, layer.weights)], None) * scales + layer.bias
    return exact.astype(np.float32).apply("Fma", scales, start).titled("Scale the sums")


def _activated(sums: Value, name: str) -> Value:
    return sums if name == "linear" else Activation(name, sums)


def ensemble_sums(ensemble: Ensemble, parts: list[Part]) -> Value:
    """As `Ensemble.sums`, in float64."""
    total: Value | None = None
    for number, (network, weights) in enumerate(zip(ensemble.networks, ensemble.weights, strict=True), 1):
        term = network_outputs(network, parts, member=number).astype(np.float64) * weights
        total = (term + (ensemble.bias if total is None else total)).titled("Add its weighted answer")
    assert total is not None
    return total
