import pickle

import numpy as np
import pytest

from mlpcore import MLP, Model, fit
from mlpcore.fitting import TrainingInterrupted
from mlpcore.model.target import Target


def test_answers_in_the_users_labels(model, bars):
    images, labels = bars
    assert model.labels == ("flat", "upright")
    assert model.predict(images).tolist() == labels.tolist()
    assert model.evaluate(images, labels)["accuracy"] == model.held_out.metrics["accuracy"] == 1
    with pytest.raises(ValueError, match="expected 60 answers"):
        model.evaluate(images, labels[1:])


def test_a_classic_networks_probabilities_sum_to_one(bars):
    model = fit(*bars, classic=True, epochs=1)
    np.testing.assert_allclose(model.predict_proba(bars[0]).sum(axis=1), 1, rtol=1e-6)


def test_a_blank_image_gets_no_label(bars):
    model = fit(*bars, handwriting=True, hidden=4, epochs=1)
    images = np.stack([bars[0][0], np.zeros((8, 8), np.uint8)])
    assert [label is None for label in model.predict(images)] == [False, True]
    assert np.isnan(model.predict_proba(images)).any(axis=1).tolist() == [False, True]


def test_values_come_in_the_targets_units():
    pytest.importorskip("pandas")
    rows = np.random.default_rng(0).normal(size=(400, 2))
    values = 1e9 + 10 * rows[:, 0]
    model = fit(rows, values, effort="quick")
    assert np.abs(model.predict(rows) - values).mean() < 1
    with pytest.raises(ValueError, match="use predict"):
        model.predict_proba(rows)


def test_evaluate_takes_the_target_as_fit_does():
    table = pytest.importorskip("pandas").DataFrame({"x": np.arange(60) / 7, "y": np.arange(60) ** 2})
    model = fit(table, "y", epochs=1)
    assert model.evaluate(table) == model.evaluate(table, "y") == model.evaluate(table[["x"]], table["y"])


def test_copies_predict_the_same_and_carry_no_data(model, bars, tmp_path):
    model.save(path := tmp_path / "m.mlp")
    for copy in (Model.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(bars[0]), model.predict_proba(bars[0]))
        assert copy.held_out is None and copy.describe() == model.describe()


def test_each_loader_names_the_other(model, tmp_path):
    model.save(tmp_path / "model")
    model.network.save(tmp_path / "network")
    with pytest.raises(ValueError, match=r"Model\.load"):
        MLP.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"MLP\.load"):
        Model.load(tmp_path / "network")


@pytest.mark.parametrize(
    ("network", "labels"),
    [(MLP([63, 2], output="softmax"), "ab"), (MLP([64, 2], output="softmax"), "abc"), (MLP([64, 2]), "ab")],
)
def test_parts_must_agree(model, network, labels):
    with pytest.raises(ValueError, match=r"network|output"):
        Model(network, model.encoding, Target(labels=tuple(labels)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"hidden": [4, 0]}, "hidden must be"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"validation": 1}, "validation must be"),
        ({"momentum": float("nan")}, "momentum must be"),
        ({"ignore": "id"}, "for tables, not images"),
    ],
)
def test_bad_options_are_named(bars, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(*bars, **options)


def test_an_interruption_carries_what_was_learned(bars):
    def press_control_c(network, history):
        if len(history.loss) == 30:
            raise KeyboardInterrupt

    with pytest.raises(TrainingInterrupted) as caught:
        fit(*bars, epochs=100, callback=press_control_c)
    assert caught.value.model.evaluate(*bars)["accuracy"] == 1
