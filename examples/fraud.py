"""Tell fraud from normal traffic by source address, destination address and time gap.

    python examples/fraud.py [FILE] [--columns source,destination,gap,label] [--master URL]

In FILE the addresses are IP addresses or numbers, the gap is a number or the event's date and time, and the
label is normal/fraud, 0/1 or no/yes. Without a file, a log is generated.
Needs the `tables` and `sklearn` extras.

With --master, such as "local[2]", the network trains on Spark, which needs the `spark` extra. FILE may then
be any file, folder or glob of CSV, Parquet, ORC or JSON lines that Spark can reach.
"""

import argparse
import sys
import time
from ipaddress import IPv4Address

import numpy as np
import pandas as pd

from mlpcore import LBFGS, MLP, SGD, Adagrad, Adam, ConjugateGradient, LineSearch, metrics
from mlpcore.extras import MissingExtraError, require
from mlpcore.tables import read_table

LABELS = ("normal", "fraud")
SEED = 12345
EPOCHS = 200
FIRST_SETTINGS = {"l1": 0.01, "l2": 0.001, "optimizer": SGD(0.001)}
WORKING_SETTINGS = {"optimizer": Adam(0.01)}
OPTIMIZERS = {
    "SGD": SGD(0.1),
    "Adagrad": Adagrad(0.1),
    "line search": LineSearch(),
    "conjugate gradient": ConjugateGradient(),
    "L-BFGS": LBFGS(),
}


def generate_log(n=5000):
    """One event in five is fraud, which mostly comes from one range of addresses, and in quick bursts."""
    print(f"No file given: using a generated log of {n:,} events.")
    random = np.random.default_rng(SEED)
    fraud = random.random(n) < 0.2
    source = np.where(
        fraud & (random.random(n) < 0.95), random.integers(49152, 65536, n), random.integers(0, 65536, n)
    )
    return pd.DataFrame(
        {
            "source": [str(IPv4Address("10.1.0.0") + int(host)) for host in source],
            "destination": [str(IPv4Address("192.0.2.0") + int(host)) for host in random.integers(1, 255, n)],
            "gap": np.where(fraud, random.exponential(4, n), random.uniform(0, 120, n)).round(2),
            "label": np.where(fraud, "fraud", "normal"),
        }
    )


def read_log(source, columns, date_order=None):
    """Rows of (source, destination, gap), and 1 for each that is fraud."""
    log = read_table(source, columns, date_order=date_order).set_axis(
        ["source", "destination", "gap", "label"], axis=1
    )
    if log["gap"].dtype.kind == "M":  # seconds since the same source's last event, or since the log began
        times = log.sort_values("gap", kind="stable").groupby("source")["gap"]
        log["gap"] = times.diff().fillna(log["gap"] - log["gap"].min()).dt.total_seconds()
    answers = {"normal": 0, "0.0": 0, "fraud": 1, "1.0": 1}
    log["label"] = log["label"].map(lambda cell: answers.get(str(cell).lower()))
    log = log.apply(pd.to_numeric, errors="coerce")
    for name, cells in zip(columns, log.isna().to_numpy().T, strict=True):
        if cells.any():
            raise ValueError(f"row {log.index[cells.argmax()]} has no usable {name!r}: see --help")
    if np.bincount(log["label"].astype(int), minlength=2).min() < 3:
        raise ValueError("the log needs at least three normal events and three of fraud")
    return log.to_numpy(float)[:, :3], log["label"].to_numpy(int)


def network(**settings):
    return MLP(
        [3, 2, 2, 2],
        activation="tanh",
        output="softmax",
        loss="squared_error",
        init="xavier",
        seed=SEED,
        **settings,
    )


def main_on_spark(args):
    require("pyspark", extra="spark")
    from fraud_on_spark import start, train_and_test

    source, columns = args.file or generate_log(), args.columns.split(",")
    with start(args.master) as spark:
        y, scores = train_and_test(
            spark, source, columns, date_order=args.date_order, epochs=args.epochs, seed=SEED
        )
    print(metrics.format_metrics(metrics.classification(np.take(LABELS, y), scores, LABELS)))


def main(args):
    epochs = EPOCHS if args.epochs is None else args.epochs
    X, y = read_log(args.file or generate_log(), args.columns.split(","), args.date_order)
    train, test = np.split(np.random.default_rng(SEED).permutation(len(y)), [int(0.7 * len(y))])
    X = (X - X[train].min(axis=0)) / (np.ptp(X[train], axis=0) + 1e-12)

    def judge(settings, class_weight=None):
        net = network(**settings)
        net.train(X[train], y[train], epochs=epochs, class_weight=class_weight)
        return metrics.classification(np.take(LABELS, y[test]), net.predict(X[test]), LABELS)

    print("\nSGD at 0.001, L1 0.01, L2 0.001:\n")
    result = judge(FIRST_SETTINGS)
    print(metrics.format_metrics(result))
    if result["accuracy"] <= result["baseline"]["accuracy"]:
        print("\nThese settings do not learn: they do no better than one answer for every event.")
    print("\nAdam at 0.01, no penalties, both classes weighted equally:\n")
    print(metrics.format_metrics(judge(WORKING_SETTINGS, "balanced")))

    print(f"\nOptimizers, with no penalties, balanced classes and up to {epochs} epochs:\n")
    print(f"{'':20}accuracy  fraud F1  ROC AUC  seconds")
    for name, optimizer in OPTIMIZERS.items():
        start = time.perf_counter()
        result = judge({"optimizer": optimizer}, "balanced")
        figures = (
            result["accuracy"],
            result["classes"][1]["f1"],
            result["roc_auc"],
            time.perf_counter() - start,
        )
        print(f"{name:19}" + " ".join(f"{figure or 0:9.3f}" for figure in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", nargs="?", metavar="FILE")
    parser.add_argument("--columns", default="source,destination,gap,label", help="the four names or numbers")
    parser.add_argument("--date-order", help="dmy or mdy, if the file's dates could be either")
    parser.add_argument("--epochs", type=int, help=f"{EPOCHS}; on Spark it follows the size of the log")
    parser.add_argument("--master", metavar="URL", help="train on this Spark cluster")
    arguments = parser.parse_args()
    if arguments.columns.count(",") != 3:
        parser.error("--columns takes four names or numbers")
    try:
        (main_on_spark if arguments.master else main)(arguments)
    except (OSError, ValueError, MissingExtraError) as problem:
        sys.exit(str(problem))
