"""The commands that need no data: `info` and `export`."""

from __future__ import annotations

from argparse import Namespace

from mlpcore import __version__
from mlpcore.base.notes import say
from mlpcore.base.text import aligned
from mlpcore.cli.outputs import check_outputs
from mlpcore.model.model import Model, load_any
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

    return (
        f"mlpcore {__version__}\n"
        f"instruction set: {engine.ISA} (this CPU runs {', '.join(engine.supported_isas())})\n"
        f"threads: up to {threads.available_cores()}"
    )


def _contents(model: Model | MLP) -> str:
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
