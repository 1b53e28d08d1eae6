"""Files that real Keras wrote give the same predictions, or are refused by name."""

import numpy as np
import pytest

from mlpcore import MLP


def stacks(layers):
    """Each model's input shape and layers."""
    dense = layers.Dense
    return {
        "named": ((4,), [dense(4, "relu", name="dense_1"), dense(4, "sigmoid", name="dense")]),
        "images": ((3, 4), [layers.Rescaling(1 / 255, -0.5), layers.Flatten(), dense(5), layers.ReLU(),
                            layers.Dropout(0.5), dense(3, use_bias=False), layers.Softmax()]),
        "normalised": ((4,), [layers.Normalization(), dense(5), layers.BatchNormalization(center=False),
                              layers.Activation("relu"), layers.BatchNormalization(),
                              dense(2, "exponential")]),
        "channels": ((3, 4), [layers.Normalization(axis=1), layers.Reshape((-1,)), dense(2, "tanh"),
                              layers.Normalization(mean=[3, 4], variance=[4, 9], invert=True)]),
        "smooth": ((4,), [dense(5, "silu"), dense(5, "swish"), dense(5), layers.Activation("gelu")]),
        "leaky": ((4,), [dense(5), layers.LeakyReLU(0.01), dense(5), layers.ReLU(negative_slope=0.01),
                         dense(5, layers.LeakyReLU(0.01)), dense(2), layers.LeakyReLU(0.0)]),
    }  # fmt: skip


@pytest.mark.parametrize("name", ["named", "images", "normalised", "channels", "smooth", "leaky"])
@pytest.mark.parametrize("functional", [False, True])
def test_same_predictions(keras, name, functional, rng, tmp_path):
    shape, layers = stacks(keras.layers)[name]
    end = start = keras.Input(shape)
    for layer in layers:
        end = layer(end)
    model = keras.Model(start, end) if functional else keras.Sequential([keras.Input(shape), *layers])
    for variable in model.weights:
        if variable.shape:
            variable.assign(rng.uniform(0.5 if "variance" in variable.name else -0.8, 0.8, variable.shape))
    for layer in layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # it keeps a copy of its weights
    rows = rng.normal(size=(7, *shape)).astype(np.float32)
    for path in (tmp_path / "m.keras", tmp_path / "m.h5"):
        model.save(path)
        ours = MLP.from_keras(path).predict(rows).reshape(7, -1)
        np.testing.assert_allclose(ours, np.asarray(model(rows)), rtol=1e-5, atol=1e-5)


def test_a_frameworks_own_activation_function_is_understood(keras, rng, tmp_path):
    softmax, rows = pytest.importorskip("jax.nn").softmax, rng.normal(size=(5, 3)).astype(np.float32)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, softmax)])
    model.save(path := tmp_path / "m.keras")
    np.testing.assert_allclose(MLP.from_keras(path).predict(rows), np.asarray(model(rows)), atol=1e-5)


def test_models_inside_a_model_and_a_layer_as_activation(keras, rng, tmp_path):
    layers, start, rows = keras.layers, keras.Input((4,)), rng.normal(size=(5, 4)).astype(np.float32)
    first, last = (keras.Sequential([layers.Dense(4, layers.ReLU()), layers.Dense(4)]) for _ in range(2))
    middle = keras.Model(start, layers.Dense(4, "tanh")(start))
    for model in (keras.Sequential([start, first, middle, last]), keras.Model(start, last(middle(start)))):
        model.save(path := tmp_path / "m.keras")
        np.testing.assert_allclose(MLP.from_keras(path).predict(rows), np.asarray(model(rows)), atol=1e-5)


def test_a_large_mean_costs_no_precision(keras, rng, tmp_path):
    rows = rng.normal(2020, 0.1, (50, 3)).astype(np.float32)
    scaler = keras.layers.Normalization(mean=2020.0, variance=0.01)
    model = keras.Sequential([keras.Input((3,)), scaler, keras.layers.Dense(2)])
    model.save(path := tmp_path / "m.keras")
    np.testing.assert_allclose(MLP.from_keras(path).predict(rows), np.asarray(model(rows)), atol=1e-5)


def relu(x):
    """A user's function with the name of one of Keras's."""
    return 2 * x


@pytest.mark.filterwarnings("ignore:The object being serialized includes a `lambda`")
def test_refusals_name_the_cause(keras, tmp_path):
    layers, start = keras.layers, keras.Input((4,))
    shared = layers.Dense(4, name="twice")
    ends = {
        "LayerNormalization layer 'norm'": layers.LayerNormalization(name="norm")(layers.Dense(3)(start)),
        "activation elu": layers.Dense(3, "elu")(start),
        "leaky_relu .* differs from LeakyReLU": layers.Dense(3, "leaky_relu")(start),
        "negative_slope=0.1": layers.ReLU(negative_slope=0.1)(layers.Dense(3)(start)),
        "negative_slope=0.3": layers.LeakyReLU()(layers.Dense(3)(start)),
        "capped": layers.ReLU(max_value=6)(layers.Dense(3)(start)),
        "approximate gelu of keras": layers.Dense(3, keras.ops.gelu)(start),
        "approximate gelu of jax": layers.Dense(3, pytest.importorskip("jax.nn").gelu)(start),
        "relu of .* is a custom function": layers.Dense(3, relu)(start),
        "lambda of .* is a custom function": layers.Dense(3, lambda x: x * x)(start),
        "is a custom layer": type("Dense", (layers.Dense,), {"__module__": "__main__"})(3)(start),
        "softmax over one output": layers.Dense(1, "softmax")(start),
        "Add layer": layers.Add()([start, layers.Dense(4)(start)]),
        "branches": [layers.Dense(1)(start), layers.Dense(1)(start)],
        "repeats": shared(shared(start)),
        "whole row": layers.Dense(3)(layers.Reshape((2, 2))(start)),
        "only as the last": layers.Dense(2)(layers.Dense(3, "softmax")(start)),
        "reduced precision": layers.Dense(2, dtype="mixed_float16")(start),
    }
    for cause, end in ends.items():
        keras.Model(start, end).save(path := tmp_path / "m.keras")
        with pytest.raises(ValueError, match=f"^cannot import .*{cause}"):
            MLP.from_keras(path)


@pytest.mark.parametrize("mode", ["int8", "int4", "float8"])
def test_quantised_layers_are_refused_by_name(keras, mode, tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, name="small")])
    model.quantize(mode)
    model.save(path := tmp_path / "m.keras")
    with pytest.raises(ValueError, match=rf"^cannot import .*'small' is quantised \({mode}"):
        MLP.from_keras(path)


def test_other_files_are_refused(tmp_path):
    pytest.importorskip("h5py")
    MLP([2, 1]).save(path := tmp_path / "net.mlp")
    with pytest.raises(ValueError, match="not a Keras model"):
        MLP.from_keras(path)
    with pytest.raises(FileNotFoundError):
        MLP.from_keras(tmp_path / "absent.keras")
