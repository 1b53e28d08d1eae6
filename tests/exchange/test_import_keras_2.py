"""Files in the layouts of Keras 2, which cannot be installed beside Keras 3, and so are generated here."""

import io
import json
import zipfile

import numpy as np
import pytest

from mlpcore import MLP

h5py = pytest.importorskip("h5py")

NETWORK = MLP([4, 4, 4, 4], activation=["leaky_relu", "silu"], output="sigmoid", seed=0)
NETWORK.weights[:] = np.random.default_rng(0).normal(size=NETWORK.weights.size)
DENSE = ["first", "second", "third"]
OLD = "_layer_checkpoint_dependencies"


def layers(activation="swish"):
    def layer(kind, name, **config):
        return {"class_name": kind, "config": {"name": name, "dtype": "float32", **config}}

    return [
        layer("Dense", "first", units=4, activation="linear", use_bias=True, batch_input_shape=[None, 4]),
        layer("LeakyReLU", "leaky", alpha=float(np.float32(0.01))),
        layer("Dense", "second", units=4, activation=activation, use_bias=True),
        layer("Dense", "third", units=4, activation="sigmoid", use_bias=True),
    ]


def write_archive(path, folders, config):
    with h5py.File(weights := io.BytesIO(), "w") as file:
        for folder, layer in zip(folders, NETWORK.layers, strict=False):
            file[f"{folder}/vars/0"], file[f"{folder}/vars/1"] = layer.weights, layer.bias
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", json.dumps({"class_name": "Sequential", "config": config}))
        archive.writestr("model.weights.h5", weights.getvalue())
    return path


def write_h5(path, config, spell=str):
    with h5py.File(path, "w") as file:
        file.attrs["model_config"] = spell(json.dumps({"class_name": "Sequential", "config": config}))
        for name, layer in zip(DENSE, NETWORK.layers, strict=True):
            group, names = file.create_group(f"model_weights/{name}"), [f"{name}/kernel:0", f"{name}/bias:0"]
            group[names[0]], group[names[1]] = layer.weights, layer.bias
            group.attrs["weight_names"] = list(map(spell, names))
    return path


def assert_is_the_network(imported):
    assert (imported.activations, imported.output) == (NETWORK.activations, NETWORK.output)
    np.testing.assert_array_equal(imported.weights, NETWORK.weights)


@pytest.mark.parametrize(
    ("parent", "ranks"),
    [(f"{OLD}/", "24"), (f"{OLD}\\", "24"), (f"{OLD}/", "12"), ("layers/", "12"), ("layers\\", "12")],
    ids=["2.13", "2.13 on Windows", "2.14", "2.15", "2.15 on Windows"],
)
def test_archives(parent, ranks, tmp_path):
    folders = [f"{parent}dense", *(f"{parent}dense_{rank}" for rank in ranks)]
    assert_is_the_network(MLP.from_keras(write_archive(tmp_path / "m.keras", folders, {"layers": layers()})))


def test_h5_of_keras_2_1(tmp_path):
    assert_is_the_network(MLP.from_keras(write_h5(tmp_path / "m.h5", layers(), spell=np.bytes_)))


def test_h5_of_a_model_that_took_its_shape_from_its_data(tmp_path):
    config = {"layers": layers(), "build_input_shape": [None, 4]}
    del config["layers"][0]["config"]["batch_input_shape"]
    assert_is_the_network(MLP.from_keras(write_h5(tmp_path / "m.h5", config)))


@pytest.mark.parametrize(
    ("activation", "name"),
    [
        ("mine", "mine"),
        ({"module": "builtins", "class_name": "function", "config": "mine"}, "mine"),
        ({"value": ["4wEAAAAA", None, None]}, "lambda"),
    ],
)
def test_custom_functions_are_refused_by_name(activation, name, tmp_path):
    path = write_archive(
        tmp_path / "m.keras", ["layers/dense", "layers/dense_1"], {"layers": layers(activation)}
    )
    with pytest.raises(
        ValueError, match=f"^cannot import .*the activation {name} of the Dense layer 'second'"
    ):
        MLP.from_keras(path)


def test_an_unknown_layout_is_not_called_damage(tmp_path):
    path = write_archive(tmp_path / "m.keras", ["elsewhere/dense"], {"layers": layers()})
    with pytest.raises(ValueError, match=r"^cannot import .*'first' is not stored as Keras"):
        MLP.from_keras(path)


def test_a_cut_h5_is_called_damaged(tmp_path):
    path = write_h5(tmp_path / "m.h5", {"layers": layers()})
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"is damaged.*truncated"):
        MLP.from_keras(path)


def test_damage_on_which_hdf5_loops_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr("mlpcore.exchange.hdf5.START_SECONDS", 2)
    path = write_h5(tmp_path / "m.h5", {"layers": layers()})
    content = bytearray(path.read_bytes())
    first_text = content.index(b"GCOL") + 16  # With a length of zero, the reader never gets past it.
    content[first_text : first_text + 16] = bytes(16)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        MLP.from_keras(path)
