import pickle
from dataclasses import replace

import numpy as np
import pytest
from samples import table

from mlpcore import MLP, Model, fit
from mlpcore.base.encoded import Encoded
from mlpcore.base.sparse import SparseRows
from mlpcore.cli import main
from mlpcore.metrics import format_metrics
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.target import Target
from mlpcore.network import modelfile
from mlpcore.network import rows as rows_module
from mlpcore.network.modelfile import ModelFileError
from mlpcore.network.rows import Rows
from mlpcore.report import write_report
from mlpcore.report.charts import histogram

pytest.importorskip("pyarrow")

VALUE, YES_NO = Target("price", None, 1e5, 5e4), Target("garden", (False, True))
TOWN = Target("town", ("Ayr", "Bath", "Cork"))
TARGETS = {"value": [VALUE], "two": [YES_NO], "three": [TOWN], "several": [VALUE, YES_NO]}


@pytest.fixture(scope="module")
def encoding():
    return fit(table(200)[["area", "rooms", "price"]], "price", hidden=2, epochs=1).encoding


def ensemble(n_inputs, n_outputs, outputs=("linear", "sigmoid", "exp")):
    rng = np.random.default_rng(0)
    networks = [MLP([n_inputs, 4, n_outputs], output=output, seed=i) for i, output in enumerate(outputs)]
    weights = rng.uniform(0.1, 0.5, (len(networks), n_outputs))
    return Ensemble(networks, weights, rng.normal(size=n_outputs), ["plain"] * len(networks))


def built(encoding, task):
    n_outputs = sum(target.n_sums for target in TARGETS[task])
    return Model(ensemble(encoding.n_inputs, n_outputs), encoding, TARGETS[task])


def test_sums_weight_logits_and_other_outputs():
    whole, rows = ensemble(5, 2), np.random.default_rng(0).normal(size=(7, 5))
    linear, sigmoid, exp = (network.predict(rows) for network in whole.networks)
    expected = np.einsum("mo,mro->ro", whole.weights, [linear, np.log(sigmoid / (1 - sigmoid)), exp])
    np.testing.assert_allclose(whole.sums(rows), whole.bias + expected, atol=1e-5)


def test_each_row_is_expanded_once_for_all_members(monkeypatch):
    monkeypatch.setattr(rows_module, "CHUNK_VALUES", 64)
    whole, codes, seen = ensemble(5, 1), np.arange(100)[:, None] % 5, []

    def one_hot(part):
        seen.append(len(part))
        return SparseRows(
            np.ones(len(part), np.float32), part[:, 0], np.arange(len(part) + 1), (len(part), 5)
        )

    rows = Rows(codes, expand=one_hot, width=5)
    seen.clear()
    np.testing.assert_allclose(whole.sums(rows), whole.sums(np.eye(5)[codes[:, 0]]), atol=1e-5)
    assert sum(seen) == 100 and len(seen) > 1


def test_targets_turn_sums_into_answers(encoding):
    rows = table(9)
    models = {task: built(encoding, task) for task in TARGETS}
    sums = {task: model.ensemble.sums(model.encode(rows).inputs) for task, model in models.items()}
    np.testing.assert_allclose(models["value"].predict(rows), sums["value"][:, 0] * 5e4 + 1e5)
    np.testing.assert_allclose(models["two"].predict_proba(rows), 1 / (1 + np.exp(sums["two"] * [1, -1])))
    odds = np.exp(sums["three"])
    np.testing.assert_allclose(models["three"].predict_proba(rows), odds / odds.sum(axis=1, keepdims=True))
    assert models["three"].predict(rows).tolist() == [TOWN.labels[i] for i in odds.argmax(axis=1)]
    price, garden = sums["several"].T
    np.testing.assert_allclose(
        models["several"].predict(rows).astype(float), np.c_[price * 5e4 + 1e5, garden > 0]
    )
    assert {type(answer) for answer in models["several"].predict(rows)[:, 1]} == {bool}
    np.testing.assert_allclose(models["several"].predict_proba(rows), 1 / (1 + np.exp(-garden[:, None])))
    assert [model.predict(rows[:0]).shape for model in models.values()] == [(0,), (0,), (0,), (0, 2)]


@pytest.mark.parametrize("task", TARGETS)
def test_saved_and_pickled_ensembles_answer_the_same(encoding, task, tmp_path, capsys):
    model, path = built(encoding, task), tmp_path / "m.mlp"
    model.save(path)
    for copy in (Model.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(table(9)), model.predict(table(9)))
        assert (copy.describe(), copy.targets) == (model.describe(), model.targets)
        assert "an ensemble of 3 networks" in repr(copy) and copy.network is copy.networks[0]
    assert main(["info", str(path)]) == 0
    assert capsys.readouterr().out == model.describe() + "\n"
    assert model.describe().split()[-5:] == [
        "plain",
        "-".join(map(str, model.network.sizes)),
        "relu",
        "3",
        "100%",
    ]


def test_the_command_writes_each_targets_columns(encoding, tmp_path, capsys):
    model, rows = built(encoding, "several"), table(9)
    model.save(tmp_path / "m.mlp")
    rows.to_csv(tmp_path / "t.csv", index=False)
    assert main(["predict", str(tmp_path / "m.mlp"), str(tmp_path / "t.csv"), "--keep", "town"]) == 0
    header, *lines = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert header[:3] == ["town", "prediction_price", "prediction_garden"]
    assert header[3:] == ["probability_garden_False", "probability_garden_True"]
    _, prices, gardens, _, chances = zip(*lines, strict=True)
    assert list(gardens) == list(map(str, model.predict(rows)[:, 1]))
    assert list(map(float, prices)) == pytest.approx(list(model.predict(rows)[:, 0]))
    assert list(map(float, chances)) == pytest.approx(model.predict_proba(rows)[:, 0])


def test_a_table_model_saves_no_optimizer_state_and_trains_afresh(encoding, tmp_path):
    model, rng = built(encoding, "value"), np.random.default_rng(0)
    X, y = rng.normal(size=(64, encoding.n_inputs)), rng.normal(size=64)
    model.network.train(X, y, epochs=2)
    model.save(tmp_path / "m.mlp")
    assert not any("moments" in name for name in modelfile.read(tmp_path / "m.mlp", "model")[1])
    loaded, fresh = Model.load(tmp_path / "m.mlp").network, MLP(model.network.sizes, output="linear", seed=0)
    fresh.weights = model.network.weights
    assert loaded.train(X, y, epochs=2).loss == fresh.train(X, y, epochs=2).loss


@pytest.mark.parametrize(
    "damage",
    [
        lambda description, arrays: description["ensemble"]["members"].pop(),
        lambda description, arrays: description["ensemble"]["members"].clear(),
        lambda description, arrays: description["ensemble"]["members"][1].pop("resumable"),
        lambda description, arrays: description["ensemble"].update(kinds=[1, 2, 3]),
        lambda description, arrays: description["targets"].pop(),
        lambda description, arrays: description["targets"].clear(),
        lambda description, arrays: description["targets"][1].update(name="price"),
        lambda description, arrays: arrays.pop("ensemble.2.weights"),
        lambda description, arrays: arrays.update({"ensemble.bias": np.zeros(1)}),
        lambda description, arrays: arrays["ensemble.weights"].fill(np.nan),
    ],
)
def test_damaged_ensembles_are_refused(encoding, tmp_path, damage):
    description, arrays = built(encoding, "several").to_state()
    damage(description, arrays)
    modelfile.write(tmp_path / "m.mlp", "model", description, arrays)
    with pytest.raises(ModelFileError, match="is damaged"):
        Model.load(tmp_path / "m.mlp")


def test_weights_choose_the_mean_and_the_rarer_class():
    values, weights = np.array([0.0, 0.0, 0.0, 100.0]), np.array([1.0, 1.0, 1.0, 9.0])
    assert Target.of_values("y", values, np.arange(4), weights).mean == pytest.approx(75, abs=3)
    assert Target.of_classes("y", ["cat", "dog"], np.array([0, 0, 0, 1]), weights).positive == 0


def test_out_of_fold_sums_are_judged_and_reported_with_their_split(encoding, tmp_path):
    model, rng = built(encoding, "several"), np.random.default_rng(0)
    sums = rng.normal(size=(200, 2))
    answers = np.array([sums[:, 0] * 5e4 + 1e5 + 1000, sums[:, 1] > 0], object).T
    data = Encoded(np.empty((200, 0)), answers=answers)
    folds = model.judge_sums(data, sums, split="5 folds at random")
    price, garden = folds.metrics["targets"].values()
    assert (price["rmse"], garden["accuracy"]) == pytest.approx((1000, 1))
    latest = model.judge_sums(replace(data, answers=answers[::-1]), sums, split="the latest rows")
    model.held_out = latest.beside(folds, "The latest rows score clearly worse")
    write_report(model, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    for text in (page, format_metrics(model.held_out.metrics)):
        for words in (
            "the latest rows.",
            "clearly worse.",
            "5 folds at random.",
            "for garden, accuracy 1.00 (",
        ):
            assert words in text
    assert (
        "an ensemble of 3 networks" in page and 'class="neuron"' not in page and "Loss by epoch" not in page
    )


def test_the_report_holds_no_single_rows_value():
    values = np.linspace(1010, 4990, 50).round(-2) + 20
    charts = {histogram(values + shift, values - shift) for shift in (0, 0.37, 9.1)}
    assert len(charts) == 1
    assert "3 rows" in histogram(np.full(3, 1.7e18), np.full(3, 1.7e18))
