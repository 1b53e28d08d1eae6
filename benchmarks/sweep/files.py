"""Making, saving, loading and exchanging networks, against the cost of moving their bytes."""

import os
import pickle
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx

from mlpcore import MLP, exchange

from . import Case, Cases, command_case


def networks(width: int, folder: Path) -> Cases:
    sizes, rng = (width, width, width, 7), np.random.default_rng(0)
    yield Case(
        "MLP",
        partial(MLP, sizes),
        "NumPy's random weights",
        lambda: [rng.standard_normal(shape, np.float32) for shape in pairwise(sizes)],
    )
    net = MLP(sizes, output="softmax", seed=0)
    net.train(rng.random((64, width)), np.arange(64) % 7, epochs=1)
    layers, arrays = [(layer.weights, layer.bias) for layer in net.layers], net.to_state()[1]
    yield Case("MLP.from_layers", partial(MLP.from_layers, layers), "a copy", net.weights.copy)

    def write_arrays(arrays: dict) -> None:
        with (folder / "plain.npz").open("wb") as file:
            np.savez(file, **arrays)
            os.fsync(file.fileno())

    def read_arrays() -> dict:
        with np.load(folder / "plain.npz") as archive:
            return dict(archive)

    saved = folder / "net.mlp"
    net.save(saved)
    write_arrays(arrays)
    yield Case("save", partial(net.save, saved), "np.savez, fsync", partial(write_arrays, arrays))
    yield Case("load", partial(MLP.load, saved), "np.load", read_arrays)
    round_trips = [lambda thing=thing: pickle.loads(pickle.dumps(thing)) for thing in (net, arrays)]
    yield Case("pickle and unpickle", round_trips[0], "the same of its arrays", round_trips[1])

    write_weights = partial(write_arrays, {"weights": net.weights})
    write_weights()
    for ending, read, library in [("onnx", MLP.from_onnx, "onnx"), ("keras", MLP.from_keras, "h5py")]:
        path = folder / f"net.{ending}"
        export = partial(exchange.export, net, path)
        export()
        yield Case(f"export, {ending}", export, "np.savez of the weights, fsync", write_weights)
        peer = ("onnx.load", partial(onnx.load, path)) if ending == "onnx" else ("np.load", read_arrays)
        yield Case(f"from_{ending}", partial(read, path), *peer)
        yield command_case(["export", saved, path], library, export, ending)
    yield command_case(["info", saved], "numpy", partial(MLP.load, saved))
