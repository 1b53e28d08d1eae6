"""The networks that learn images, and how long they train.

The numbers were chosen on images held out of MNIST's and Fashion-MNIST's training sets.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpcore.base.wording import option
from mlpcore.fitting.options import Options
from mlpcore.images.handwriting.normalising import SIDE
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam, Cosine

_LARGEST_SCALED_BATCH = 128  # above it, plain SGD lost accuracy and then diverged


@dataclass(frozen=True)
class Defaults:
    """Hyperparameters for where the options say nothing."""

    hidden: tuple[int, ...]
    learning_rate: float
    batch_size: int
    epochs: int
    weight_decay: float = 0.0
    activation: str = "relu"
    fade: float | None = None  # as in `Curriculum`, or None to show every image alike in every epoch


def plain_defaults(n_images: int, n_inputs: int, effort: str | None) -> Defaults:
    batch_size = int(np.clip(n_images // 32, 4, 128))
    epochs = max(15, math.ceil(1500 * batch_size / n_images))
    usual = Defaults((512,), 0.003 * min(1, 784 / n_inputs), batch_size, epochs)
    return _for_effort(effort, usual, best=replace(usual, hidden=(1024, 512), epochs=2 * epochs))


def handwriting_defaults(n_images: int, effort: str | None) -> Defaults:
    if n_images > 10_000:
        epochs = int(np.clip(3_000_000 // n_images, 20, 100))
        usual = Defaults((512, 256), 0.002, 256, epochs, weight_decay=0.1, fade=0.3)
        # A third layer of SiLU units did better than a wider network, and as well as an ensemble of three.
        best = Defaults((768, 256, 256), 0.002, 256, epochs * 3 // 2, 0.1, "silu", fade=0.5)
        return _for_effort(effort, usual, best)
    epochs = int(np.clip(200_000 // n_images, 40, 1000))
    usual = Defaults((256, 128), 0.005, int(np.clip(n_images // 8, 4, 128)), epochs, weight_decay=0.05)
    best = Defaults((512, 256), 0.003, usual.batch_size, 6 * epochs, weight_decay=0.03)
    return _for_effort(effort, usual, best)


def _for_effort(effort: str | None, usual: Defaults, best: Defaults) -> Defaults:
    if effort == "quick":
        return replace(usual, epochs=math.ceil(usual.epochs / 4))
    return best if effort == "best" else usual


def softmax_network(n_inputs: int, n_classes: int, defaults: Defaults, options: Options) -> MLP:
    schedule, batch_size = Cosine(warmup=0.05), options.batch_size or defaults.batch_size
    optimizer: SGD | Adam
    if options.momentum is None:
        rate = options.learning_rate or defaults.learning_rate
        optimizer = Adam(rate, weight_decay=defaults.weight_decay, schedule=schedule)
    else:
        # The linear scaling rule: SGD's rate grows with the batch, until the steps become unstable.
        largest = max(_LARGEST_SCALED_BATCH, defaults.batch_size)
        linear = 2.5 * defaults.learning_rate * min(batch_size, largest)
        rate = options.learning_rate or linear * (1 - options.momentum)
        optimizer = SGD(rate, momentum=options.momentum, schedule=schedule)
    return MLP(
        [n_inputs, *(defaults.hidden if options.hidden is None else options.hidden), int(n_classes)],
        activation=defaults.activation,
        output="softmax",
        optimizer=optimizer,
        batch_size=batch_size,
        label_smoothing=0.05 if options.target_loss is None else 0,  # smoothing puts a floor under the loss
        precision="bfloat16",
        seed=options.seed,
    )


def start_as_stroke_detectors(network: MLP, seed: int) -> None:
    """Make each first-layer unit a Gabor filter: a short stroke or edge, somewhere in a 28x28 image.

    Random weights must first learn that pixels have neighbours. In short runs this start saved a seventh
    of the errors.
    """
    if len(network.layers) == 1:
        return
    rng, weights = np.random.default_rng(seed), network.layers[0].weights
    n_units = weights.shape[1]
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1, 1) - rng.uniform(4, SIDE - 5, (2, 1, n_units))
    radius, (angle, phase) = rng.uniform(1.5, 2.6, n_units), rng.uniform(0, 2 * np.pi, (2, n_units))
    across = (x * np.cos(angle) + y * np.sin(angle)) / radius
    filters = np.exp(-(x * x + y * y) / (2 * radius**2)) * np.cos(1.3 * across + phase)
    weights[:] = np.round(1.5 * filters / np.linalg.norm(filters, axis=0), 6)  # leaves no denormals


def classic_network(n_inputs: int, n_classes: int, options: Options) -> MLP:
    if options.batch_size not in (None, 1):
        raise ValueError(
            f"the classic network learns from one image at a time: leave out {option('batch_size')}"
        )
    given: dict[str, Any] = {"teaching_step": options.learning_rate, "momentum": options.momentum}
    if options.hidden is not None:
        if len(set(options.hidden)) != 1:
            raise ValueError(f"the classic network's hidden layers are all one size, not {options.hidden}")
        given |= {"hidden_neurons": options.hidden[0], "hidden_layers": len(options.hidden)}
    given = {name: value for name, value in given.items() if value is not None}
    return MLP.classic(n_inputs, n_outputs=int(n_classes), seed=options.seed, **given)
