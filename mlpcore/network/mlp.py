"""The MLP class: the public face of a network. It checks and delegates; the engine computes."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.checks import check_int, check_number
from mlpcore.history import History
from mlpcore.network import inference
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.dataset import dataset, prepare
from mlpcore.network.optimizers import SGD, Minimizer
from mlpcore.network.rows import as_numbers
from mlpcore.network.settings import DEFAULTS, FIXED, MOST_LAYERS, Settings
from mlpcore.network.state import State
from mlpcore.network.training import loop
from mlpcore.network.training.minimizing import Objective, minimize
from mlpcore.network.training.monitor import Monitor
from mlpcore.network.training.progress import Progress
from mlpcore.network.weights import Layer, assign, initialise

if TYPE_CHECKING:
    from mlpcore.engine.kernels import Network
    from mlpcore.network.frozen import Frozen


class Recall(NamedTuple):
    """The winning output, and all of them."""

    label: int
    scores: np.ndarray


def _setting_property(name: str) -> property:
    def read(net: MLP) -> object:
        return getattr(net._state.settings, name)

    def write(net: MLP, value: object) -> None:
        if name not in DEFAULTS or name in FIXED:
            raise AttributeError(f"{name} is fixed when the network is made")
        net._state.change(name, value, training=net._training.locked())

    return property(read, write)


if TYPE_CHECKING:
    _Configurable = Settings  # which is what the class below amounts to
else:

    class _Configurable:
        """Gives `MLP` an argument and an attribute for each field of `Settings`."""

        __slots__ = ()

        @wraps(Settings.__init__, assigned=())  # for its signature
        def __init__(self, sizes, **settings):
            self._adopt(State(Settings(sizes, **settings)))
            initialise(self.layers, self._state.settings)

    for _name in ("sizes", "activations", *DEFAULTS):
        setattr(_Configurable, _name, _setting_property(_name))


class MLP(_Configurable):
    """A multilayer perceptron. The constructor says what is learned and how; all of it is saved.

    sizes            of each layer, inputs first
    activation       of the hidden layers, one name or one for each: "sigmoid", "tanh", "relu", "leaky_relu",
                     "silu", "gelu" or "linear"
    output           one of those, "softmax" or "exp"
    loss             "squared_error", "absolute_error", "cross_entropy", "poisson", Huber() or Quantile(...);
                     the default follows `output`
    init             "xavier" (the default), "he" or "uniform"
    l1, l2           add l1 * sum(|w|) + l2 / 2 * sum(w ** 2) to the mean loss; biases are exempt
    dropout          the share of hidden units left out of each training step
    label_smoothing  moves targets this far towards equal odds
    averaging        "batch" divides each batch's loss and penalties by its total weight, as scikit-learn does
    precision        "bfloat16" lets training round the operands of its products, wherever that is quicker
    """

    __module__ = "mlpcore.network"  # pickles store this name
    __slots__ = ("__weakref__", "_network", "_state", "_training", "history")  # a misspelt setting fails

    def _adopt(self, state: State) -> None:
        self._state, self._network = state, state.network
        self._training = threading.Lock()
        #: The record of the latest `train` call, even if that ended in an exception.
        self.history: History | None = None

    @classmethod
    def _around(cls, state: State) -> MLP:
        net = cls.__new__(cls)
        net._adopt(state)
        return net

    @classmethod
    def classic(
        cls,
        n_inputs: int,
        hidden_neurons: int = 32,
        hidden_layers: int = 1,
        teaching_step: float = 0.5,
        momentum: float = 0.6,
        n_outputs: int = 10,
        seed: int | None = None,
    ) -> MLP:
        """The 2009 digit recogniser: sigmoid everywhere, no biases, one sample at a time and in order."""
        hidden = [hidden_neurons] * check_int("hidden_layers", hidden_layers, 0, MOST_LAYERS)
        return cls(
            [n_inputs, *hidden, n_outputs],
            activation="sigmoid",
            output="sigmoid",
            loss="squared_error",
            optimizer=SGD(teaching_step, momentum),
            batch_size=1,
            shuffle=False,
            bias=False,
            init="uniform",
            **dict[str, Any](seed=seed),
        )

    @classmethod
    def from_layers(cls, layers: Sequence[Layer | tuple[ArrayLike, ArrayLike | None]], **options: Any) -> MLP:
        """A network with copies of these layers. `options` are the constructor's.

        Each is another network's layer, which brings its activation and precision, or a pair of (n_in, n_out)
        weights and (n_out,) biases or None.
        """
        layers = list(layers)
        pairs = [(one.weights, one.bias) if isinstance(one, Layer) else one for one in layers]
        matrices = [as_numbers("each layer's weights", weights) for weights, _ in pairs]
        if not matrices or any(matrix.ndim != 2 for matrix in matrices):
            raise ValueError("layers must be pairs of (n_in, n_out) weights and (n_out,) biases or None")
        options.setdefault("bias", any(bias is not None for _, bias in pairs))
        sizes = (len(matrices[0]), *(matrix.shape[1] for matrix in matrices))
        net = cls._around(State(Settings(sizes, **_settings_of(layers) | options)))
        for index, (layer, matrix, (_, bias)) in enumerate(zip(net.layers, matrices, pairs, strict=True)):
            assign(f"layer {index}'s weights", layer.weights, matrix)
            if bias is not None:
                layer.bias = bias
        return net

    @staticmethod
    def from_onnx(path: str | os.PathLike[str]) -> MLP:
        """Import a plain dense network from an ONNX file."""
        from mlpcore.exchange import from_onnx

        return from_onnx(path)

    @staticmethod
    def from_keras(path: str | os.PathLike[str]) -> MLP:
        """Import a plain dense network from a .keras file."""
        from mlpcore.exchange import from_keras

        return from_keras(path)

    @property
    def weights(self) -> np.ndarray:
        """All weights and biases as one flat array. Writing to it changes the network."""
        return self._state.weights.view()

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        assign("weights", self._state.weights, values)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._state.layers

    def train(
        self,
        X: Any,
        y: Any,
        *,
        epochs: int,
        target_loss: float | None = None,
        validation: float | tuple[Any, ...] | None = None,
        patience: int | None = None,
        sample_weight: ArrayLike | None = None,
        class_weight: str | Mapping[int, float] | None = None,
        callback: Callable[[MLP, History], object] | None = None,
        threads: int | None = None,
        progress: bool | Callable[[float], object] | None = None,
    ) -> History:
        """Learn from rows of `X`, continuing exactly where the last call stopped.

        y            targets, or integer labels where there are several outputs
        target_loss  stop once an epoch's training loss is this or less
        validation   a share of the rows to hold out, (X, y), or (X, y, sample_weight)
        patience     stop after this many epochs without a better loss, and restore the best weights
        callback     called as callback(net, history) after each epoch; a true result stops training
        threads      the most to use; the weights do not depend on it
        progress     True or False overrides when a progress bar is shown; or a function, which is given
                     the epochs done, with their fraction, many times a second
        """
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function of (net, history), not {callback!r}")
        if not self._training.acquire(blocking=False):
            raise RuntimeError("this network is already training")
        history, bar = History(), Progress(progress, epochs)
        try:
            monitor = Monitor(
                self._state,
                *prepare(
                    self._state.settings, X, y, validation, sample_weight, class_weight, shared=bool(callback)
                ),
                history=history,
                progress=bar,
                epochs=check_int("epochs", epochs, 1),
                target_loss=-math.inf if target_loss is None else check_number("target_loss", target_loss),
                patience=None if patience is None else check_int("patience", patience, 1),
                callback=None if callback is None else lambda: callback(self, history),
                threads=threads,
            )
            self.history = history
            if isinstance(self.optimizer, Minimizer):
                minimize(monitor, self.optimizer)
            else:
                loop.train(monitor)
            monitor.restore_best()
        except KeyboardInterrupt:
            history.stop_reason = "interrupted"
            raise
        finally:
            self._training.release()
            bar.close()
        return history

    def predict(self, X: Any, *, threads: int | None = None) -> np.ndarray:
        """The outputs for rows of `X`, or for one sample if `X` is 1-D. Safe from many threads."""
        if threads is not None:
            check_int("threads", threads, 1)
        outputs = self._network.predict(X)
        return inference.predict(self._state, X, threads) if outputs is None else outputs

    def hidden(self, X: Any, layer: int, *, threads: int | None = None) -> np.ndarray:
        """The outputs of a hidden layer, counted from 0 or back from -1: (rows, units)."""
        return inference.hidden(self._state, X, layer, threads)

    def logits(self, X: Any, *, threads: int | None = None) -> np.ndarray:
        """The last layer's sums, before the output activation, shaped as `predict`'s outputs are."""
        return inference.predict(self._state.without_output(), X, threads)

    def engine_view(self, *, logits: bool = False) -> Network:
        """The compiled network on these very weights, for an ensemble to run. It may stop at the logits."""
        return (self._state.without_output() if logits else self._state).network

    def input_gradient(self, X: Any, *, threads: int | None = None) -> np.ndarray:
        """Each output's derivative by each input: (rows, outputs, inputs)."""
        return inference.input_gradient(self._state, X, threads)

    def populate(self, x: ArrayLike) -> None:
        """Set the input neurons from one sample of any shape."""
        if not self._network.populate(x):
            self._network.populate(inference.one_sample(self._state, x, "x"))

    def calculate(self) -> np.ndarray:
        """The outputs for the sample that `populate` set."""
        outputs = self._network.calculate()
        return inference.explain_failure(self._state, None) if outputs is None else outputs

    def recall(self, x: ArrayLike | None = None) -> Recall:
        """Populate with `x`, if given, and calculate. A lone output gives label 1 from 0.5 upwards."""
        result = self._network.recall(x)
        if result is None and x is not None:
            result = self._network.recall(inference.one_sample(self._state, x, "x"))
        return tuple.__new__(Recall, result or inference.explain_failure(self._state, None))

    def measure_loss(
        self, X: Any, y: Any, *, sample_weight: ArrayLike | None = None, threads: int | None = None
    ) -> float:
        """The mean loss on these rows, without penalties or dropout."""
        return inference.checked_loss(
            self._state, dataset(self._state.settings, X, y, sample_weight), threads
        )

    def loss_and_gradient(
        self, X: Any, y: Any, *, sample_weight: ArrayLike | None = None, threads: int | None = None
    ) -> tuple[float, np.ndarray]:
        """The mean loss with its penalties, and its gradient, laid out as `weights` is. No dropout."""
        data = dataset(self._state.settings, X, y, sample_weight)
        loss, gradient = Objective(self._state, data, threads)()
        return (
            (loss, gradient) if math.isfinite(loss) else inference.explain_failure(self._state, data.inputs)
        )

    def freeze(self, precision: str = "full", calibration: Any = None) -> Frozen:
        """A copy for prediction only, in "full" precision, "bfloat16" or "int8".

        `calibration` is rows like those that it will be given. They set int8's ranges, and measure `error`.
        """
        from mlpcore.network.freezing import freeze

        return freeze(self._state, precision, calibration)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network, and all that training needs to resume. An old file survives a failed save."""
        from mlpcore.network import modelfile

        modelfile.write(path, "network", *self.to_state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> MLP:
        from mlpcore.network import modelfile

        content = modelfile.read(path, "network")
        with modelfile.validating(path):
            return cls.from_state(*content)

    def to_state(self, *, resumable: bool = True) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A copy of the network as JSON data and arrays. Unless `resumable`, its optimizer starts afresh."""
        return self._state.describe(resumable=resumable)

    @classmethod
    def from_state(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> MLP:
        return cls._around(State.restore(description, arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, self.to_state(), (None, {"history": self.history})

    def __repr__(self) -> str:
        settings = dict(vars(self._state.settings))
        if len(set(self.activations)) <= 1:
            settings["activation"] = self.activations[0] if self.activations else "relu"
        defaults = DEFAULTS | {
            "sizes": self.sizes,
            "seed": self.seed,
            "loss": ACTIVATIONS[self.output].losses[0],
        }
        always = ("activation", "output", "optimizer")
        shown = [
            f"{key}={value!r}" for key, value in settings.items() if key in always or value != defaults[key]
        ]
        return f"{type(self).__name__}({list(self.sizes)}, {', '.join(shown)})"


def _settings_of(layers: Sequence[object]) -> dict[str, Any]:
    """The activations and precision that other networks' layers bring with them."""
    *hidden, last = layers
    float64 = any(isinstance(one, Layer) and one.weights.dtype == np.float64 for one in layers)
    return {
        "activation": [
            one.activation if isinstance(one, Layer) else DEFAULTS["activation"] for one in hidden
        ],
        "output": last.activation if isinstance(last, Layer) else DEFAULTS["output"],
        "dtype": "float64" if float64 else DEFAULTS["dtype"],
    }
