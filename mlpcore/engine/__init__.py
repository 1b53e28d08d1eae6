"""Choose the build of the compiled engine that suits this processor, and name what it is given."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np

if TYPE_CHECKING:
    from mlpcore.engine.kernels import Kernels

#: The element types that the engine reads in place.
READABLE = frozenset(np.dtype(name) for name in ("bool", "uint8", "int32", "int64", "float32", "float64"))


class Piece(NamedTuple):
    """Rows for the engine. Position p of a pass is row `order[p]`, or without an order, row `p - origin`."""

    values: np.ndarray  # (rows, columns) with any strides; or the entries of compressed sparse rows
    scale: float = 1.0
    order: np.ndarray | None = None  # uint32
    origin: int = 0
    starts: np.ndarray | None = None  # int64 (rows + 1,), for sparse rows
    columns: np.ndarray | None = None  # int32, one for each entry


class Clock(TypedDict):
    """How far a network's training has come."""

    step: int
    epoch: int
    beta1_power: float  # Adam's betas to the power of the step
    beta2_power: float


def supported_isas() -> list[str]:
    """The instruction sets that were built and that this machine runs, slowest first."""
    if find_spec("mlpcore.engine.cpu") is None:
        raise ImportError(
            f"mlpcore's engine is not compiled for this Python in {os.path.dirname(__file__)}: "
            "run `pip install -e .` in the checkout, or leave the checkout to use an installed copy"
        )
    from mlpcore.engine.cpu import runnable

    return [isa for isa in runnable() if find_spec(f"mlpcore.engine._{isa}_float32")]


def _chosen_isa() -> str:
    supported = supported_isas()
    wanted = os.environ.get("MLPCORE_ISA", "").strip().lower() or supported[-1]
    if wanted not in supported:
        raise ImportError(f"MLPCORE_ISA is {wanted!r}, but here it can only be {', '.join(supported)}")
    return wanted


ISA = _chosen_isa()


@cache
def _build(isa: str, dtype: str) -> Any:
    return import_module(f"mlpcore.engine._{isa}_{dtype}")


def kernels_for(dtype: str) -> Kernels:
    """The engine for "float32" or "float64"."""
    return _build(ISA, dtype)


@cache
def _arithmetics(isa: str) -> dict[str, str]:
    from mlpcore.engine.cpu import features

    found, kernels = features(), _build(isa, "float32")
    # Intel's bfloat16 instruction gives half the speed of its float32 one, and AMD's twice.
    bfloat16 = kernels.HAS_BFLOAT16_INSTRUCTION and {"avx512_bf16", "amd"} <= found
    byte_dots = {"avx512": "avx512_vnni", "avx2": "avx_vnni", "baseline": "dotprod"}[isa]
    return {
        "bfloat16": "bfloat16" if bfloat16 else "floats",
        "int8": "bytes" if kernels.HAS_BYTE_INSTRUCTION and byte_dots in found else "shorts",
    }


def arithmetic_for(precision: str) -> str:
    """The quickest way to multiply here at "full", "bfloat16" or "int8" precision: see arithmetic.pxi."""
    return "floats" if precision == "full" else _arithmetics(ISA)[precision]


def fma_peak(precision: str = "full") -> float:
    """The measured limit of one core, in billions of operations a second, with the instructions in use."""
    return kernels_for("float32").fma_peak(arithmetic_for(precision))
