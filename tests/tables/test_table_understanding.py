"""Intervals, importance, explanations and thresholds of table models, on generated tables."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from mlpcore import Model, fit
from mlpcore.cli import main
from mlpcore.report import write_report

pd = pytest.importorskip("pandas")
QUICK = {"effort": "quick", "threads": 1}


def generate(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["big", "<i>risk", "noise"])
    frame["town"], praised = rng.choice(["Ayr", "Bath"], n_rows), rng.random(n_rows) < 0.5
    words = [f"{a}{b}ng" for a in "bcdfghjklm" for b in "aeiou"]
    frame["note"] = [" ".join([*rng.choice(words, 6), "good" if own else "bad"]) for own in praised]
    noise = rng.normal(size=n_rows) * np.where(frame["<i>risk"] > 0, 1.5, 0.3)
    return frame, (4 * frame.big + 5 * (frame.town == "Bath") + 2.5 * praised + noise).to_numpy()


X, y = generate(1200, 0)
FRESH, TRUTH = generate(1500, 1)


@pytest.fixture(scope="module")
def values():
    return fit(X, y, **QUICK)


@pytest.fixture(scope="module")
def rare():
    return fit(X.assign(y=np.where(y > 10, "<b>fraud", "fine")), "y", **QUICK)


def test_intervals_cover_and_widen_where_errors_are_larger(values):
    for coverage in (0.5, 0.9):
        low, high = values.predict_interval(FRESH, coverage).T
        assert np.mean((low <= TRUTH) & (high >= TRUTH)) == pytest.approx(coverage, abs=0.06)
    risky = FRESH["<i>risk"] > 0
    assert (high - low)[risky].mean() > 1.4 * (high - low)[~risky].mean()


def test_intervals_widen_where_the_members_disagree():
    rng = np.random.default_rng(0)
    a = rng.normal(size=600)
    b = a + rng.normal(0, 0.1, 600)
    model = fit(np.column_stack([a, b]), np.sin(2 * a) + b + rng.normal(0, 0.1, 600), **QUICK)
    usual, strange = np.ptp(model.predict_interval([[1.5, 1.5], [1.5, -1.5]]), axis=1)
    assert strange > 1.5 * usual


def test_explanations_add_up_and_find_the_true_effects(values):
    effects = values.explain(FRESH)
    np.testing.assert_allclose(effects.sum(axis=1) + values.baseline(), values.predict(FRESH), atol=1e-3)
    assert np.polyfit(FRESH.big, effects[:, 0], 1)[0] == pytest.approx(4, rel=0.15)
    for worth in (np.abs(effects).mean(axis=0), list(values.importance.values())):
        assert [values.columns[i] for i in np.argsort(worth)[::-1][:3]] == ["big", "town", "note"]
    assert values.importance["big"] == pytest.approx(2 * 16 / y.var(), rel=0.3)
    assert values.explain(FRESH[:0]).shape == (0, 5)
    assert values.predict_interval(FRESH[:0]).shape == (0, 2)


def test_one_long_text_changes_no_other_rows_explanation(values):
    rows = FRESH.copy()
    rows.loc[0, "note"] = " ".join(X.note)
    np.testing.assert_allclose(values.explain(rows)[1:], values.explain(FRESH)[1:], atol=1e-2)


@pytest.mark.parametrize("options", [QUICK, {"hidden": [8], "epochs": 5}])
def test_probabilities_of_many_classes_are_explained(options):
    model = fit(X[:400], np.digitize(y[:400], [0, 5]), task="classification", **options)
    probabilities = model.predict_proba(FRESH)
    baselines = np.array([model.baseline(label=label) for label in model.labels])
    named, likeliest = model.explain(FRESH, label=2).sum(axis=1), model.explain(FRESH).sum(axis=1)
    np.testing.assert_allclose(named + baselines[2], probabilities[:, 2], atol=1e-4)
    np.testing.assert_allclose(
        likeliest + baselines[probabilities.argmax(1)], probabilities.max(1), atol=1e-4
    )
    assert max(model.importance, key=model.importance.get) == "big"


def test_several_targets_are_named():
    model = fit(X[:400].assign(a=np.maximum(y[:400], 0), b=y[:400] > 3), ["a", "b"], **QUICK)
    answers = {"a": model.predict(FRESH)[:, 0].astype(float), "b": model.predict_proba(FRESH)[:, 0]}
    for name, own in answers.items():
        sums = model.explain(FRESH, target=name).sum(axis=1)
        np.testing.assert_allclose(sums + model.baseline(target=name), own, atol=1e-3)
    assert model.predict_interval(FRESH, target="a").min() == 0
    with pytest.raises(ValueError, match="target must be one of 'a', 'b'"):
        model.explain(FRESH)


def test_everything_is_saved(values, tmp_path):
    values.save(tmp_path / "m.mlp")
    for copy in (Model.load(tmp_path / "m.mlp"), pickle.loads(pickle.dumps(values))):
        assert copy.importance == values.importance
        np.testing.assert_array_equal(copy.explain(X[:9]), values.explain(X[:9]))
        np.testing.assert_array_equal(copy.predict_interval(X[:9]), values.predict_interval(X[:9]))


def test_a_threshold_moves_labels_and_metrics_and_is_saved(rare, tmp_path):
    model = pickle.loads(pickle.dumps(rare))
    model.held_out, model.threshold = rare.held_out, 0.1
    model.save(tmp_path / "m.mlp")
    assert model.held_out.metrics["threshold"] == 0.1
    model = Model.load(tmp_path / "m.mlp")
    flagged = model.predict_proba(FRESH)[:, 0] >= 0.1
    np.testing.assert_array_equal(model.predict(FRESH) == "<b>fraud", flagged)
    assert flagged.sum() > (rare.predict(FRESH) == "<b>fraud").sum()
    recall = model.evaluate(FRESH, np.where(TRUTH > 10, "<b>fraud", "fine"))["classes"][0]["recall"]
    assert recall == pytest.approx(flagged[TRUTH > 10].mean())


def test_a_threshold_reaches_the_other_split_too():
    rng = np.random.default_rng(0)
    table = {
        "day": np.datetime64("2020-01-01") + np.arange(300).astype("m8[D]"),
        "x": (x := rng.normal(size=300)),
    }
    model = fit(table, x + rng.normal(size=300) > 1, effort="quick")
    before = model.held_out.metrics["other_split"]
    model.threshold = 0.05
    after = model.held_out.metrics["other_split"]
    assert (after["threshold"], after["split"], after["roc_auc"]) == (
        0.05,
        before["split"],
        before["roc_auc"],
    )
    assert after["classes"][1]["recall"] > before["classes"][1]["recall"]


def test_onnx_labels_follow_the_threshold(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    from mlpcore.exchange import export

    rows = X[["big", "noise"]].to_numpy()
    model = fit(rows, y > 8, hidden=[4], epochs=5, threshold=0.2)
    assert "at least 0.2" in export(model, tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    (given,) = session.get_inputs()
    feed = {given.name: rows if "double" in given.type else rows.astype(np.float32)}
    labels, probabilities = session.run(None, feed)
    np.testing.assert_array_equal(labels, probabilities[:, 1] >= 0.2)
    assert labels.sum() > (probabilities[:, 1] > 0.5).sum()


def test_mistakes_name_their_cause(values, rare):
    unscored = fit(X[:60], y[:60], hidden=[4], epochs=2, validation=0)
    for call, message in [
        (lambda: rare.predict_interval(X), "intervals are for values"),
        (lambda: values.predict_interval(X, 90), "coverage"),
        (lambda: values.predict_interval(X, 0.999), "at most 0.99"),
        (lambda: unscored.predict_interval(X), "with rows held out"),
        (lambda: rare.explain(X, label="other"), "no label 'other'"),
        (lambda: setattr(values, "threshold", 0.3), "two classes"),
        (lambda: setattr(rare, "threshold", 1.5), "threshold"),
        (lambda: fit(X, y, threshold=0.3), "two classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(AttributeError, match="with rows held out"):
        _ = unscored.importance


@pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")
@pytest.mark.parametrize("kind", ["table-values", "table-labels"])
def test_version_1_files_are_explained(kind):
    model = Model.load(Path(__file__).parents[1] / "model" / "version-1" / f"{kind}.mlp")
    rows = pd.DataFrame(
        {own.name: [*own.categories[:1], None][:1] * 2 for own in model.encoding.columns}
        | {own.name: [3, 70] for own in model.encoding.columns if own.kind == "number"}
    )
    label = model.labels and model.labels[0]
    answers = model.predict_proba(rows)[:, 0] if model.labels else model.predict(rows)
    sums = model.explain(rows, label=label).sum(axis=1)
    np.testing.assert_allclose(sums + model.baseline(label=label), answers, rtol=1e-3, atol=1e-4)
    assert np.abs(sums).max() > 0.01


def test_the_commands(values, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values.save("m.mlp")
    X.assign(y=y > 10).to_csv("t.csv", index=False)
    assert not main(["predict", "m.mlp", "t.csv", "--interval", "0.8", "--explain"])
    header, *rows = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert header == ["prediction", "low", "high", "baseline", *(f"effect_{name}" for name in X)]
    cells = np.array(rows, float)
    np.testing.assert_allclose(cells[:, 1:3], values.predict_interval(X, 0.8), atol=1e-3)
    np.testing.assert_allclose(cells[:, 3:].sum(axis=1), cells[:, 0], atol=1e-3)

    assert not main(
        ["train", "t.csv", "--target", "y", "-o", "c.mlp", "--epochs", "3", "--threshold", "0.25"]
    )
    assert re.search(r"precision +recall.*0\.25 \(in use", capsys.readouterr().err, re.DOTALL)
    for flags, threshold in (([], 0.25), (["--threshold", "0.02"], 0.02)):
        assert not main(["predict", "c.mlp", "t.csv", *flags])
        rows = [line.split(",") for line in capsys.readouterr().out.splitlines()[1:]]
        assert [row[0].lower() == "true" for row in rows] == [float(row[2]) >= threshold for row in rows]


def test_the_table_of_thresholds_counts_as_the_metrics_do(rare):
    (decisions,) = rare.held_out.decisions(rare.targets)
    row = next(row for row in decisions.table() if "in use" in row[0])
    own = rare.held_out.metrics["classes"][0]
    assert row[1:4] == [f"{own[name]:.2f}" for name in ("precision", "recall", "f1")]


def test_reports_and_notebooks_keep_names_as_text(values, rare, tmp_path):
    for model, titles in ((values, ["Residuals"]), (rare, ["ROC curve", "Calibration", "Thresholds"])):
        write_report(model, tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text("utf-8")
        assert all(f"<h2>{title}</h2>" in page for title in titles)
        for html in (page, model._repr_html_()):
            assert "Column importance" in html and "&lt;i&gt;risk" in html
            assert "<i>" not in html and "<b>" not in html and "nan" not in html
    assert "Loss by epoch" in values.network.history._repr_html_()
