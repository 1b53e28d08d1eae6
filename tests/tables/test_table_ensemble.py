"""The cross-validated ensemble: what it learns, what it reports, and how it is stopped."""

import numpy as np
import pandas as pd
import pytest

from mlpcore import Model, fit
from mlpcore.fitting import TrainingInterrupted, workers
from mlpcore.fitting.kinds import EFFORTS, LINEAR, PLAIN
from mlpcore.fitting.members import usual_epochs
from mlpcore.fitting.options import Options
from mlpcore.fitting.problem import Problem
from mlpcore.tables.training_table import TrainingTable

pytestmark = pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")


def inputs(n_rows, n_columns=4, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x"), random


def noisy(n_rows):
    X, random = inputs(n_rows)
    return X.assign(y=X.x0 * X.x1 + X.x2 + 0.3 * random.normal(size=n_rows))


def test_every_row_trains_some_member_and_the_file_holds_them_all(tmp_path, monkeypatch):
    trained, train = [], workers.Workers._train
    monkeypatch.setattr(workers.Workers, "_train", lambda *args: (trained.append(args[1]), train(*args)))
    table = noisy(900)
    model = fit(table[:600], "y")
    assert len(model.networks) >= 5 and model.network is model.networks[0]
    for kind in set(model.ensemble.kinds):
        assert (sum(~job.held for job in trained if job.kind.name == kind) == 4).all()
    low, high = model.held_out.metrics["intervals"]["rmse"]
    assert low < model.evaluate(table[600:])["rmse"] < high < 0.5
    model.save(tmp_path / "m.mlp")
    np.testing.assert_array_equal(Model.load(tmp_path / "m.mlp").predict(table), model.predict(table))
    assert (tmp_path / "m.mlp").stat().st_size < 1.2 * sum(
        net.weights.nbytes for net in model.networks
    ) + 50_000


def test_the_threads_do_not_change_the_model(monkeypatch):
    monkeypatch.setattr("mlpcore.base.threads._usable_cores", lambda: 64)
    table = noisy(300)
    one, many = (fit(table, "y", effort="quick", threads=threads) for threads in (1, 9))
    np.testing.assert_array_equal(one.predict(table), many.predict(table))
    assert one.held_out.metrics == many.held_out.metrics


@pytest.mark.parametrize(
    "option",
    [{"hidden": 8}, {"epochs": 2}, {"validation": 0.3}, {"callback": lambda *_: 1}],
    ids=lambda one: min(one),
)
def test_choosing_the_training_gives_one_network(option):
    model = fit(noisy(200), "y", **option)
    assert len(model.networks) == 1 and model.held_out.metrics["rows"] == (
        60 if "validation" in option else 20
    )


def test_a_long_run_takes_its_best_epoch_from_rows_that_are_not_scored():
    X, random = inputs(300)
    model = fit(X, random.normal(size=300), hidden=32, epochs=400)
    assert model.network.history.best_epoch < 200
    assert model.held_out.metrics["rmse"] ** 2 / 2 != pytest.approx(
        min(model.network.history.validation_loss), rel=0.01
    )


def test_coin_flips_score_as_coin_flips():
    scores = [
        fit(inputs(150, 8, seed)[0], np.arange(150) % 2, effort="quick").held_out.metrics["roc_auc"]
        for seed in range(15)
    ]
    assert np.mean(scores) < 0.54


def test_copies_do_not_flatter():
    table = inputs(300, 8)[0].assign(y=np.arange(300) % 2)
    assert fit(pd.concat([table] * 3), "y", effort="quick").held_out.metrics["roc_auc"] < 0.6


@pytest.mark.parametrize("split_by", [None, "day"])
def test_a_random_walk_is_scored_on_its_future_but_learned_to_its_end(split_by):
    walk = np.random.default_rng(0).normal(size=1000).cumsum()
    table = pd.DataFrame({"day": pd.date_range("2015-01-01", periods=1000), "y": walk})
    model = fit(table, "y", split_by=split_by, effort="quick")
    metrics = model.held_out.metrics
    assert metrics["r2"] < 0.5 and metrics["rows"] == 200
    assert split_by or (metrics["reason"] and metrics["other_split"]["r2"] > 0.9)
    assert abs(model.predict(table[-30:]).mean() - walk[-30:].mean()) < 0.35 * walk.std()


def test_a_harmless_date_keeps_the_usual_headline():
    table = noisy(600).assign(day=pd.date_range("2015-01-01", periods=600))
    metrics = fit(table, "y", effort="quick").held_out.metrics
    assert metrics["reason"] is None and metrics["other_split"]["rows"] == 120 and metrics["r2"] > 0.7


def test_probabilities_of_a_rare_class_are_calibrated():
    X, random = inputs(9000)
    chance = 1 / (1 + np.exp(4.5 - 1.5 * X.x0.to_numpy()))
    answers = fit(X[:6000], (random.random(9000) < chance)[:6000], effort="quick").predict_proba(X[6000:])[
        :, 1
    ]
    for part in (chance[6000:] < 0.03, chance[6000:] > 0.03):
        assert answers[part].mean() == pytest.approx(chance[6000:][part].mean(), rel=0.3)


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"hidden": 16}], ids=str)
@pytest.mark.parametrize("names", [["a", "b"], ["a", "yes"], ["yes", "no"]], ids=str)
def test_several_targets(names, options):
    X, _ = inputs(600)
    wanted = pd.DataFrame({"a": 100 * X.x0, "b": X.x1 - X.x2, "yes": X.x3 > 0.5, "no": X.x0 < 0})[names]
    model = fit(X.join(wanted)[:500], names, **options)
    errors = np.abs(model.predict(X[500:]).astype(float) - wanted[500:].to_numpy(float)).mean(axis=0)
    assert (errors < 0.2 * wanted.astype(float).std()).all()


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"hidden": 8}], ids=str)
def test_weights_decide_between_rows_that_disagree(options):
    X, random = inputs(800, 1)
    heavy = random.random(800) < 0.5
    table = X.assign(y=X.x0 + 10 * heavy, w=np.where(heavy, 9, 1))
    model = fit(table, "y", weight="w", **options)
    assert (model.predict(X) - X.x0).mean() == pytest.approx(9, abs=0.4)


def test_small_values_of_a_long_tailed_target_are_learned_too():
    X, random = inputs(3000)
    y = np.exp(8 + 1.2 * X.x0 + 0.8 * X.x1 + 0.3 * random.normal(size=3000)).to_numpy()
    ratios = fit(X[:2000], y[:2000], effort="quick").predict(X[2000:]) / y[2000:]
    assert np.median(np.abs(np.log(ratios[y[2000:] < np.median(y)]))) < 0.4


def test_a_smooth_function_is_fitted_closely_with_no_steps_at_whole_numbers():
    random = np.random.default_rng(0)
    X = np.column_stack([random.uniform(size=1500), random.integers(20, size=1500)])
    X[500:, 1] = random.integers(38, size=1000) / 2
    y = np.sin(4 * X[:, 0]) * np.exp(X[:, 1] / 20)
    assert np.std(fit(X[:500], y[:500]).predict(X[500:]) - y[500:]) < 0.002 * y.std()


def test_thousands_of_categories_each_keep_their_effect():
    random = np.random.default_rng(0)
    codes, effects = random.integers(6000, size=70_000), random.normal(size=6000)
    table = pd.DataFrame(
        {"code": np.char.add("c", codes.astype(str)), "y": effects[codes] + 0.3 * random.normal(size=70_000)}
    )
    assert fit(table[:60_000], "y", effort="quick").evaluate(table[60_000:])["r2"] > 0.8


@pytest.mark.parametrize("n_finished", [0, len(EFFORTS["quick"].kinds) + 1])
def test_ctrl_c_keeps_the_finished_members(n_finished, monkeypatch):
    train = workers.Workers._train

    def interrupted(self, job, threads):
        if len(self.results) == n_finished:
            raise KeyboardInterrupt
        train(self, job, threads)

    monkeypatch.setattr(workers.Workers, "_train", interrupted)
    table = noisy(400)
    with pytest.raises(TrainingInterrupted) as caught:
        fit(table, "y", effort="quick", threads=1)
    assert (caught.value.model.evaluate(table)["r2"] > 0.7) == bool(n_finished)


def test_one_progress_bar(capsys):
    fit(noisy(200), "y", effort="quick", progress=True)
    shown = capsys.readouterr().err
    assert "100%" in shown and "network" in shown and "epoch" not in shown and shown.count("\n") == 1


def test_one_network_is_scored_on_the_latest_rows_too():
    X, random = inputs(600, 1)
    table = X.assign(day=pd.date_range("2020-01-01", periods=600), y=random.normal(size=600).cumsum())
    metrics = fit(table, "y", epochs=30, hidden=32).held_out.metrics
    assert metrics["r2"] < 0.5 < metrics["other_split"]["r2"] and "latest rows" in metrics["split"]
    assert fit(table.assign(y=X.x0), "y", epochs=30, hidden=32).held_out.metrics["r2"] > 0.9


def test_one_network_counts_a_held_out_group_as_one_draw():
    table = noisy(300).assign(shop=[f"shop {row % 5}" for row in range(300)])
    metrics = fit(table, "y", split_by="shop", epochs=1, hidden=2).held_out.metrics
    assert metrics["rows"] == 60 and not metrics["intervals"].get("rmse")


def test_a_long_tail_far_from_zero_is_learned():
    X, _ = inputs(500, 2)
    assert fit(X, 1e6 + np.exp(X.x0.to_numpy()), effort="quick").held_out.metrics["r2"] > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_one_wild_answer_does_not_pull_the_others_to_zero(seed):
    X, random = inputs(300, 2, seed)
    y = np.append(1e6, random.uniform(10, 12, 299))
    assert np.median(fit(X, y, effort="quick").predict(X)) > 5


def test_one_wild_cell_does_not_shrink_the_answers_to_other_rows():
    X, random = inputs(1500, 2)
    table = X.assign(y=2 * X.x0 + 0.3 * random.normal(size=1500))
    table.loc[3, "x0"] = 999
    assert fit(table[:500], "y").evaluate(table[500:])["rmse"] < 0.4


def test_the_best_effort_has_ten_folds():
    model = fit(noisy(100), "y", effort="best")
    assert len(model.networks) % 10 == 0 and model.held_out.metrics["rows"] == 90


def test_only_hidden_layers_train_less_on_text():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(300, size=30)) for _ in range(2000)]
    table = pd.DataFrame({"x": random.normal(size=2000), "text": texts, "y": random.normal(size=2000)})
    with_text, without = (
        Problem(TrainingTable(own, "y", Options.of())) for own in (table, table[["x", "y"]])
    )
    assert 5 * usual_epochs(with_text, PLAIN, 2000, 32) < usual_epochs(without, PLAIN, 2000, 32)
    assert usual_epochs(with_text, LINEAR, 2000, 32) == usual_epochs(without, LINEAR, 2000, 32)
