"""The steps of a network, and of an ensemble of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlpcore.exchange.steps.values import Activation, Layer, Value
from mlpcore.model.ensemble import LOGIT_OUTPUTS, Ensemble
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
        parts = [Part(sums if name == "linear" else Activation(name, sums))]
    return parts[0].inputs


def ensemble_sums(ensemble: Ensemble, parts: list[Part]) -> Value:
    """As `Ensemble.sums`, in float64."""
    total: Value | None = None
    for number, (network, weights) in enumerate(zip(ensemble.networks, ensemble.weights, strict=True), 1):
        term = network_outputs(network, parts, member=number).astype(np.float64) * weights
        total = (term + (ensemble.bias if total is None else total)).titled("Add its weighted answer")
    assert total is not None
    return total
