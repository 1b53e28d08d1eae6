"""A model's parts as the JSON and arrays of its file, in this format version and in earlier ones."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.model.encoding import encoding_class
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.insights import Insights
from mlpcore.model.parts import check_verifier
from mlpcore.model.target import Target, positive_class
from mlpcore.network import modelfile
from mlpcore.network.mlp import MLP

if TYPE_CHECKING:
    from mlpcore.model.model import Model


def to_state(model: Model) -> tuple[modelfile.Description, modelfile.Arrays]:
    """A table's networks have run their schedules to the end, so they keep no optimizer state."""
    description: modelfile.Description = {"input": model.encoding.kind}
    targets = list(map(asdict, model.targets))
    description |= {"target": targets[0]} if len(targets) == 1 else {"targets": targets}
    predictor = (model.ensemble or model.network).to_state(resumable=model.encoding.kind != "table")
    kind = "network" if model.ensemble is None else "ensemble"
    arrays: modelfile.Arrays = {}
    states = {kind: predictor, "encoding": model.encoding.to_state()}
    if model.insights.average_row is not None:
        states["insights"] = model.insights.to_state()
    if model.verifier is not None:
        states["verifier"] = model.verifier.to_state(resumable=False)
    for part, state in states.items():
        description[part] = state[0]
        arrays |= {f"{part}.{name}": array for name, array in state[1].items()}
    return description, arrays


def from_state(kind: type[Model], description: modelfile.Description, arrays: modelfile.Arrays) -> Model:
    parts = modelfile.by_prefix(arrays)
    encoding = encoding_class(description["input"]).from_state(description["encoding"], parts["encoding"])
    predictor: MLP | Ensemble
    if "ensemble" in description:
        predictor = Ensemble.from_state(description["ensemble"], parts["ensemble"])
    else:
        predictor = MLP.from_state(description["network"], parts["network"])
    stored = description["targets"] if "targets" in description else [description["target"]]
    model = kind(predictor, encoding, list(map(Target.from_state, stored)))
    if "insights" in description:
        model.insights = Insights.from_state(description["insights"], parts["insights"])
        model.insights.check(encoding.n_inputs, len(model.columns))
    if "verifier" in description:
        model.verifier = MLP.from_state(description["verifier"], parts["verifier"])
        check_verifier(model.verifier, encoding, model.target)
    if "positive" not in stored[0] and model.target.positive is not None:
        model.targets = (replace(model.target, positive=_version_1_positive(model)),)
    return model


def _version_1_positive(model: Model) -> int | None:
    """Version 1 kept no class counts. The probabilities for a row of zeros stand in for them."""
    neutral = Encoded(np.zeros((1, model.encoding.n_inputs), np.float32))
    return positive_class(model.labels or (), model.outputs(neutral, threads=1)[0].tolist())
