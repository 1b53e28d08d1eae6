"""The examples run as users run them, and print what they promise."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run_example


def figures(label, output):
    return [float(figure) for figure in re.findall(rf"{label}:? +([\d.]+(?:e[-+]\d+)?)", output)]


def test_iris(run):
    output = run("iris.py")
    assert figures("Training MSE", output)[0] <= 0.045
    assert Path("iris-loss.png").read_bytes().startswith(b"\x89PNG")


def test_stocks(run):
    output = run("stocks.py")
    (before,), (after,), (naive,) = (
        figures(label, output) for label in ("before training", "after training", "today's close")
    )
    assert after < 0.7 * before and after < 1.3 * naive
    assert ("The network wins" in output) == (after < naive)


@pytest.mark.filterwarnings("ignore:.*skipped")
@pytest.mark.parametrize("name", ["nasdaq-2019-AMZN.csv", "nasdaq-2020-AAPL.csv", "yahoo-IBM.csv"])
def test_stocks_on_downloads(run, shared_data, name):
    output = run("stocks.py", shared_data / "quotes" / name, "--epochs", 10)
    assert figures("after training", output) < figures("before training", output)


def test_stocks_with_a_negative_price(run):
    close = 20 + np.random.default_rng(0).normal(0, 0.3, 300).cumsum()  # generated, but for oil's two prices
    quotes = pd.DataFrame(
        {"Close": close, "Open": np.roll(close, 1)}, pd.bdate_range("2020-01-01", periods=300)
    )
    quotes.loc["2020-04-20", "Close"], quotes.loc["2020-04-21", "Open"] = -37.63, -14
    quotes.assign(High=quotes.max(axis=1), Low=quotes.min(axis=1), Volume=900).to_csv(
        "oil.csv", index_label="Date"
    )
    output = run("stocks.py", "oil.csv")
    assert "Training on 236 days" in output and figures("after training", output)[0] < 1.5


def test_sentiment(run):
    pytest.importorskip("h5py")
    output = run("sentiment.py")
    assert "generated" in output and figures("Test accuracy", output)[0] > 0.7
    changes = figures("differ by", output)
    assert len(changes) == 2 and max(changes) < 1e-5


def test_sentiment_on_a_file(run):
    pytest.importorskip("h5py")
    score = np.linspace(-1, 1, 200)
    articles = pd.DataFrame(
        {"Source": ["a", "b"] * 100, "Rose": np.where(score > 0, "Up", "Down"), "Sentiment": score}
    )
    articles.to_csv("articles.csv", sep=";", decimal=",", index=False)
    output = run("sentiment.py", "articles.csv")
    assert "generated" not in output and figures("Test accuracy", output)[0] > 0.9


def test_fraud(run):
    output = run("fraud.py")
    assert "generated" in output and figures("ROC AUC", output)[1] > 0.95
    for optimizer in ("SGD", "Adagrad", "line search", "conjugate gradient", "L-BFGS"):
        assert figures(f"\n{optimizer}", output)[0] > 0.9


def test_fraud_on_a_file(run):
    rows = [
        f"10.0.{200 * (i % 10 == 0)}.{i % 250},10.9.9.{i % 7},{i % 13},{int(i % 10 == 0)}" for i in range(300)
    ]
    Path("log.csv").write_text("\n".join(["source,destination,gap,label", *rows]))
    output = run("fraud.py", "log.csv")
    assert figures("\naccuracy", output)[1] == 1
    assert "do not learn" in run("fraud.py", "log.csv", "--epochs", 20)
    Path("log.csv").write_text("\n".join(["source,destination,gap,label", *rows, "10.0.0.1,,3,1"]))
    with pytest.raises(SystemExit, match="row 302"):
        run("fraud.py", "log.csv")
