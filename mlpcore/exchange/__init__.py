"""Take networks to and from ONNX and Keras, and to C. Each format's library is imported on first use."""

from __future__ import annotations

import os

from mlpcore.base.files import FilePath
from mlpcore.model.model import Model
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP

__all__ = ["export", "from_keras", "from_onnx"]


def export(model: Model | MLP | Frozen, path: FilePath) -> str:
    """Write ONNX, Keras or C, by the ending of `path`, and say what the file takes and gives."""
    if not isinstance(model, Model | MLP | Frozen):
        raise ValueError(
            f"expected a Frozen, an MLP or a Model, not {type(model).__name__}: give its network"
        )
    ending = os.path.splitext(path)[1].lower()
    if ending == ".onnx":
        from mlpcore.exchange.onnx_export import write_onnx

        return write_onnx(model, path)
    if ending == ".keras":
        if isinstance(model, Frozen):
            raise ValueError("a frozen network cannot be exported to Keras: export it to .onnx or .c")
        from mlpcore.exchange.keras_export import write_keras

        return write_keras(model, path)
    if ending == ".c":
        from mlpcore.exchange.c import write_c

        return write_c(model, path)
    raise ValueError(f"cannot tell which format to write: {os.fspath(path)} must end in .onnx, .keras or .c")


def from_onnx(path: FilePath) -> MLP:
    """Read a dense network from an ONNX file, refusing any other step by name."""
    from mlpcore.exchange.onnx_import import read_onnx

    return read_onnx(path)


def from_keras(path: FilePath) -> MLP:
    """Read a dense network from a .keras or .h5 file, refusing any other layer by name."""
    from mlpcore.exchange.keras_import import read_keras

    return read_keras(path)
