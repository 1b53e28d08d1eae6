"""The commands that need no data: `info` and `export`."""

from __future__ import annotations

from argparse import Namespace

from mlpcore import __version__
from mlpcore.base.notes import say
from mlpcore.base.text import aligned
from mlpcore.cli.outputs import check_outputs
from mlpcore.model.model import Model, load_any
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP


def info(arguments: Namespace) -> None:
    print(_installation() if arguments.model is None else _contents(load_any(arguments.model)))


def export(arguments: Namespace) -> None:
    from mlpcore import exchange

    check_outputs(export=arguments.output, inputs=(arguments.model,))
    interface = exchange.export(load_any(arguments.model), arguments.output)
    say(f"Wrote {arguments.output}", *interface.splitlines())


def _installation() -> str:
    from mlpcore import engine
    from mlpcore.base import threads

    products = {
        "floats": "in float32, which is quicker on this CPU",
        "bfloat16": "by the CPU's own instruction",
        "bytes": "by dot products of bytes",
        "shorts": "in 16 bits, as this CPU has no dot product of bytes",
    }
    return (
        f"mlpcore {__version__}\n"
        f"instruction set: {engine.ISA} (this CPU runs {', '.join(engine.supported_isas())})\n"
        f"bfloat16: multiplied {products[engine.arithmetic_for('bfloat16')]}\n"
        f"int8: multiplied {products[engine.arithmetic_for('int8')]}\n"
        f"threads: up to {threads.available_cores()}"
    )


def _contents(model: Model | MLP | Frozen) -> str:
    if isinstance(model, Frozen):
        return _frozen_layers(model)
    if isinstance(model, MLP):
        return _layers(model)
    return model.describe() if model.ensemble else f"{_layers(model.network)}\n{model.describe()}"


def _layers(network: MLP) -> str:
    sizes, activations = network.sizes, (*network.activations, network.output)
    rows: list[list[object]] = [["layer", "inputs", "outputs", "activation"]]
    rows += [[i + 1, sizes[i], sizes[i + 1], activation] for i, activation in enumerate(activations)]
    lines = [
        f"Network: {'-'.join(map(str, sizes))}, {network.weights.size:,} {network.dtype} weights",
        aligned(rows),
        f"Loss: {network.loss}",
        f"Optimizer: {network.optimizer!r}",
    ]
    return "\n".join(lines)


def _frozen_layers(frozen: Frozen) -> str:
    rows: list[list[object]] = [["layer", "inputs", "outputs", "activation", "precision"]]
    rows += [[i, *one.weights.shape, one.activation, one.precision] for i, one in enumerate(frozen.layers, 1)]
    error = "not measured" if frozen.error is None else f"{frozen.error:.2%} of the outputs' spread"
    return f"Frozen network: {'-'.join(map(str, frozen.sizes))}\n{aligned(rows)}\nError: {error}"
