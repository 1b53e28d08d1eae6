"""Read the architecture and the weights from a Keras file, however its version of Keras laid them out."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mlpcore.base.files import FilePath
from mlpcore.exchange import hdf5
from mlpcore.exchange.chain import UnsupportedModelError

Layer = dict[str, Any]  # a layer or a model as JSON, with its "class_name" and "config"

MODELS = {"Sequential", "Functional", "Model"}
_OLD_LAYERS = "_layer_checkpoint_dependencies"  # what an archive called "layers" before Keras 2.15


class SavedModel(NamedTuple):
    architecture: Layer
    weights: dict[str, list[np.ndarray]]  # each layer's, by its folder
    by_name: bool  # A .h5 file names a folder after its layer, and an archive after its class and rank.
    skips_ranks: bool = False  # Keras 2.13 counts a layer with weights twice: dense, dense_2, dense_4.

    def folders(self, layers: list[Layer], parent: str) -> list[str]:
        """Where these layers of the model in the folder `parent` keep their weights."""
        if self.by_name:
            return [layer["config"]["name"] for layer in layers]
        seen, folders = Counter[str](), []
        for layer in layers:
            kind = re.sub("(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
            if self.skips_ranks and f"{parent}layers/{ranked(kind, seen[kind])}/" not in self.weights:
                seen[kind] += 1
            folders.append(f"{parent}layers/{ranked(kind, seen[kind])}/")
            seen[kind] += 1
        return folders


def read_model(path: FilePath) -> SavedModel:
    return _read_h5(path) if hdf5.h5py.is_hdf5(path) else _read_archive(path)


def ranked(kind: str, rank: int) -> str:
    """Keras's names for the layers of one class: dense, dense_1, dense_2."""
    return f"{kind}_{rank}" if rank else kind


def is_built_in(layer: Layer) -> bool:
    """Older files name no modules. Newer ones give None for a class in the user's own script."""
    return (layer.get("module", "keras") or "").partition(".")[0] in ("keras", "tf_keras")


def named(layer: Layer) -> str:
    return f"the {layer['class_name']} layer {layer['config'].get('name')!r}"


def _read_archive(path: FilePath) -> SavedModel:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > hdf5.MAX_BYTES:
            raise UnsupportedModelError(f"it is over {hdf5.MAX_BYTES >> 30} GB")
        architecture = _architecture(archive.read("config.json"))
        if "model.weights.npz" in archive.namelist():
            raise UnsupportedModelError(
                'its weights are in NumPy\'s format: save it with weights_format="h5"'
            )
        # The archive's checksum has vouched for these bytes, so they need no process of their own.
        content = hdf5.read(io.BytesIO(archive.read("model.weights.h5")))
    numbered: dict[str, dict[int, np.ndarray]] = {}
    for name in (*content.groups, *content.arrays):
        # Keras 2 on Windows joins names with backslashes.
        plain = name.replace("\\", "/").replace(_OLD_LAYERS, "layers")
        if match := re.fullmatch(r"(.*/)vars(?:/(\d+))?", plain):
            own = numbered.setdefault(match[1], {})
            if match[2]:
                own[int(match[2])] = content.arrays[name]
    weights = {folder: [own[i] for i in sorted(own)] for folder, own in numbered.items()}
    is_old = any(name.startswith(_OLD_LAYERS) for name in content.groups)
    return SavedModel(architecture, weights, by_name=False, skips_ranks=is_old)


def _read_h5(path: FilePath) -> SavedModel:
    content = hdf5.read_in_subprocess(path)
    if content.model_config is None:
        raise UnsupportedModelError("it holds no architecture: save it with model.save, not save_weights")
    weights = {
        group.removeprefix("model_weights/"): [
            content.arrays[key] for name in names if (key := f"{group}/{name}") in content.arrays
        ]
        for group, names in content.groups.items()
    }
    return SavedModel(_architecture(content.model_config), weights, by_name=True)


def _architecture(text: str | bytes) -> Layer:
    def modernise(entry: Layer) -> Layer:
        """Until Keras 2.2, the config of a Sequential model was just the list of its layers."""
        if entry.get("class_name") == "Sequential" and isinstance(entry.get("config"), list):
            return entry | {"config": {"name": entry.get("name", "sequential"), "layers": entry["config"]}}
        return entry

    return json.loads(text, object_hook=modernise)
