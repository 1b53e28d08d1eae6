"""Check that a model's encoding, networks and targets fit each other."""

from __future__ import annotations

from collections.abc import Sequence

from mlpcore.base.text import counted
from mlpcore.model.encoding import Encoding
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.target import Target
from mlpcore.network.mlp import MLP


def check_parts_agree(predictor: MLP | Ensemble, encoding: Encoding, targets: Sequence[Target]) -> None:
    n_inputs, *_, n_outputs = (predictor.networks[0] if isinstance(predictor, Ensemble) else predictor).sizes
    if n_inputs != encoding.n_inputs:
        raise ValueError(f"the encoding gives {encoding.n_inputs} inputs, but the network takes {n_inputs}")
    if len({target.name for target in targets}) != len(targets) or not targets:
        raise ValueError("a model needs one or more targets, each with its own name")
    if len(targets) > 1 and (isinstance(predictor, MLP) or any(target.n_sums > 1 for target in targets)):
        raise ValueError("several targets need an ensemble, and each must be a value or have two labels")
    if isinstance(predictor, MLP):
        _check_network_suits(predictor, targets[0])
    elif n_outputs != (needed := sum(target.n_sums for target in targets)):
        raise ValueError(f"the targets need {counted(needed, 'output')}, but the ensemble has {n_outputs}")


def check_verifier(verifier: MLP, encoding: Encoding, target: Target) -> None:
    expected = encoding.n_inputs, len(target.labels or ()) + 1, "softmax"
    if (verifier.sizes[0], verifier.sizes[-1], verifier.output) != expected:
        raise ValueError("the verifier needs the model's inputs, and a softmax over its labels and one more")


def _check_network_suits(network: MLP, target: Target) -> None:
    n_outputs = network.sizes[-1]
    if target.labels is None:
        if n_outputs != 1:
            raise ValueError(f"predicting a value needs one output, but the network has {n_outputs}")
    elif network.output not in ("softmax", "sigmoid"):
        raise ValueError(f"predicting labels needs a softmax or sigmoid output, not {network.output}")
    elif n_outputs == 1 and network.output == "sigmoid" and len(target.labels) == 2:
        return
    elif n_outputs != len(target.labels):
        raise ValueError(f"there are {len(target.labels)} labels, but the network has {n_outputs} outputs")
