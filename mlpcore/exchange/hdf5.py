"""Copy what Keras stores in an HDF5 file into plain arrays and text."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from mlpcore.base.files import FilePath
from mlpcore.exchange.chain import UnsupportedModelError
from mlpcore.extras import require

if TYPE_CHECKING:
    from h5py import Dataset, Group

h5py = require("h5py", extra="keras")

MAX_BYTES = 1 << 31
# Both are about a hundred times what a sound file takes, so that a busy machine does not refuse one.
START_SECONDS, SECONDS_PER_BYTE = 20, 1e-7

_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _answer; _answer(sys.argv[1])"


class Content(NamedTuple):
    model_config: str | bytes | None  # the architecture, in a .h5 model
    groups: dict[str, list[str]]  # by path, each with its attribute weight_names
    arrays: dict[str, np.ndarray]  # by path, without the optimizer's


def read(source: FilePath | BinaryIO) -> Content:
    datasets: dict[str, Dataset] = {}
    groups: dict[str, list[str]] = {}

    def visit(path: str, item: Dataset | Group) -> None:
        if path.startswith("optimizer"):
            return
        if isinstance(item, h5py.Group):
            names = item.attrs.get("weight_names", ())
            groups[path] = [name.decode() if isinstance(name, bytes) else name for name in names]
        elif isinstance(item, h5py.Dataset) and item.dtype.kind in "fi":
            if item.external or item.is_virtual:
                raise UnsupportedModelError(f"the weights {path} are not stored in the file")
            datasets[path] = item

    with h5py.File(source) as file:
        file.visititems(visit)
        if sum(dataset.nbytes for dataset in datasets.values()) > MAX_BYTES:
            raise UnsupportedModelError(f"its weights are over {MAX_BYTES >> 30} GB")
        arrays = {path: np.asarray(dataset) for path, dataset in datasets.items()}
        return Content(file.attrs.get("model_config"), groups, arrays)


def read_in_subprocess(path: FilePath) -> Content:
    """HDF5 has no checksum, and on a damaged file its library can crash, or loop and ignore Ctrl-C."""
    seconds = START_SECONDS + SECONDS_PER_BYTE * os.path.getsize(path)
    command = [sys.executable, "-c", _CHILD, os.fspath(path), *map(str, sys.path)]
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise ValueError(f"the HDF5 library did not finish reading it in {seconds:.0f} seconds") from None
    if child.returncode:
        last_lines = child.stderr.decode(errors="replace").splitlines()[-1:]
        raise ValueError("".join(last_lines) or "the HDF5 library crashed on it")
    answer = pickle.loads(child.stdout)
    if isinstance(answer, UnsupportedModelError):
        raise answer
    return answer


def _answer(path: str) -> None:
    answer: Content | UnsupportedModelError
    try:
        answer = read(path)
    except UnsupportedModelError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)
