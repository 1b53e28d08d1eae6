"""Predict whether a price rose, from an article's sentiment and its source; then save, load and export.

    python examples/sentiment.py [FILE] [--columns sentiment,source,rose] [--output FOLDER]

In FILE the sentiment is a number, the source a name or a number, and the answer 1/0, yes/no or up/down.
Without a file, articles are generated. Needs the `tables` and `keras` extras.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from mlpcore import MLP, Adam
from mlpcore.exchange import export
from mlpcore.tables import read_table


def generate_articles(n=2000):
    """The price follows two sources, ignores a third, and goes against the fourth."""
    print(f"No file given: using {n:,} generated articles.")
    random = np.random.default_rng(0)
    trust = pd.Series({"wire": 6.0, "daily": 3.0, "forum": 0.0, "tipster": -4.0})
    source, sentiment = random.choice(trust.index, n), random.uniform(-1, 1, n)
    rose = trust[source].to_numpy() * sentiment + random.logistic(size=n) > 0
    return pd.DataFrame({"sentiment": sentiment, "source": source, "rose": rose})


def read_articles(source, columns):
    table = read_table(source, columns, numeric=columns[:1]).set_axis(["sentiment", "source", "rose"], axis=1)
    answers = {"1.0": 1, "up": 1, "rose": 1, "0.0": 0, "-1.0": 0, "down": 0, "fell": 0}
    table["rose"] = table["rose"].map(lambda cell: answers.get(str(cell).lower()))
    if len(unusable := table.index[table.isna().any(axis=1)]):
        raise ValueError(
            f"row {unusable[0]} has an empty cell, or an answer other than 1/0, yes/no or up/down"
        )
    if len(table) < 10:
        raise ValueError(f"{len(table)} articles are too few")
    return table


def main(args):
    articles = read_articles(args.file or generate_articles(), args.columns.split(",")).sample(
        frac=1, random_state=0
    )
    train, test = slice(0, int(0.7 * len(articles))), slice(int(0.7 * len(articles)), None)
    X = np.column_stack([articles["sentiment"], pd.factorize(articles["source"], sort=True)[0]])
    X = (X - X[train].mean(axis=0)) / (X[train].std(axis=0) + 1e-12)
    rose = articles["rose"].to_numpy(float)

    net = MLP([2, 12, 8, 1], output="sigmoid", loss="cross_entropy", optimizer=Adam(), batch_size=10, seed=0)
    net.train(X[train], rose[train], epochs=150)
    chances = net.predict(X[test])
    print(f"Test accuracy: {np.mean((chances > 0.5) == rose[test]):.3f}")
    print(f"Always giving the commoner answer: {np.mean(rose[test] == rose[train].mean().round()):.3f}")

    args.output.mkdir(parents=True, exist_ok=True)
    net.save(args.output / "sentiment.mlp")
    loaded = MLP.load(args.output / "sentiment.mlp")
    export(loaded, args.output / "sentiment.keras")
    through_keras = MLP.from_keras(args.output / "sentiment.keras")
    for name, copy in (("sentiment.mlp", loaded), ("sentiment.keras", through_keras)):
        change = np.abs(copy.predict(X[test]) - chances).max()
        print(f"Saved and loaded {name}: predictions differ by {change:.1e}")
    for article, chance in zip(articles[test][:3].itertuples(), loaded.predict(X[test][:3]), strict=True):
        print(f"  sentiment {article.sentiment:+.2f} from {article.source}: {chance:.0%} chance of a rise")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", metavar="FILE")
    parser.add_argument("--columns", default="sentiment,source,rose", help="the three names or numbers")
    parser.add_argument("--output", type=Path, default=Path(), metavar="FOLDER", help="where to save")
    try:
        main(parser.parse_args())
    except (OSError, ValueError) as problem:
        sys.exit(str(problem))
