"""Predict tomorrow's opening price from five days of quotes, and compare with the obvious guess.

    python examples/stocks.py [FILE]

FILE is a download from Nasdaq or Yahoo. Without one, matplotlib's sample of Google's quotes is used.
Needs the `tables` extra, and `plot` for the sample.
"""

import argparse
import sys

import numpy as np

from mlpcore import MLP, SGD
from mlpcore.tables import read_quotes, windows

FIELDS = ["close", "volume", "open", "high", "low"]
CLOSE, VOLUME, OPEN = 0, 1, 2


def sample_quotes():
    from matplotlib.cbook import get_sample_data

    print("No file given: using matplotlib's sample of Google's quotes.")
    return get_sample_data("goog.npz")["price_data"]


def relative(days):
    """Inputs, targets and the price that they are relative to.

    Prices drift out of any range seen in training, so each window is measured against its own mean close.
    Ratios are used, not logarithms, because a future's price can be negative.
    """
    level = np.abs(days.past[:, :, CLOSE]).mean(axis=1)
    inputs = days.past / level[:, None, None]
    volume = np.log1p(days.past[:, :, VOLUME])
    inputs[:, :, VOLUME] = volume - volume.mean(axis=1, keepdims=True)
    return inputs.reshape(len(days), -1), days.future[:, OPEN] / level, level


def main(args):
    quotes = read_quotes(args.file or sample_quotes(), date_order=args.date_order)
    train, test = windows(quotes[FIELDS], 5).split(test=0.2)
    first, last = quotes.index[-len(test)], quotes.index[-1]
    print(f"Training on {len(train):,} days, testing on {len(test):,}: {first:%Y-%m-%d} to {last:%Y-%m-%d}.")

    X, y, _ = relative(train)
    X_test, _, level = relative(test)
    center, spread = X.mean(axis=0), X.std(axis=0) + 1e-12  # from the training days alone
    net = MLP(
        [25, 1000, 100, 10, 1], activation="sigmoid", optimizer=SGD(0.01, momentum=0.9), batch_size=16, seed=0
    )

    def forecast():
        return level * (net.predict((X_test - center) / spread) * y.std() + y.mean())

    def error(prices):
        return np.sqrt(np.mean((prices - test.future[:, OPEN]) ** 2))

    before = error(forecast())
    net.train((X - center) / spread, (y - y.mean()) / (y.std() or 1), epochs=args.epochs)
    after, naive = error(forecast()), error(test.past[:, -1, CLOSE])

    print("Root mean squared error of the next open, in the quotes' currency:")
    print(f"  before training                  {before:9.4f}")
    print(f"  after training                   {after:9.4f}")
    print(f"  tomorrow opens at today's close  {naive:9.4f}")
    winner = "The network" if after < naive else '"Tomorrow opens at today\'s close"'
    print(f"{winner} wins, by {abs(after - naive) / max(after, naive):.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", metavar="FILE")
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--date-order", help="dmy or mdy, if the file's dates could be either")
    try:
        main(parser.parse_args())
    except (OSError, ValueError) as problem:
        sys.exit(str(problem))
