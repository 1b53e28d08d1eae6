"""Predict an iris's petal width from its other three measurements.

    python examples/iris.py [--plot FILE]

The data is Anderson's and Fisher's (1936), from the copy inside scikit-learn.
Needs the `sklearn` and `plot` extras.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

from mlpcore import MLP, SGD

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--plot", default="iris-loss.png", metavar="FILE", help="where to draw the losses")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

flowers = np.random.default_rng(args.seed).permutation(load_iris().data)
train, test = slice(0, 105), slice(105, None)  # 70% and 30%
X, width = flowers[:, :3], flowers[:, 3]
X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)

net = MLP([3, 10, 1], activation="relu", optimizer=SGD(0.005), batch_size=50, seed=args.seed)
# Without `patience`, the test rows are only watched and have no say in training.
history = net.train(X[train], width[train], epochs=2000, validation=(X[test], width[test]))

errors = net.predict(X) - width
print(f"Training MSE: {np.mean(errors[train] ** 2):.4f} cm^2")
print(f"Test MSE:     {np.mean(errors[test] ** 2):.4f} cm^2")
print(f"Always answering the mean would give {np.mean((width[test] - width[train].mean()) ** 2):.4f} cm^2")
for predicted, actual in zip(net.predict(X[test][:3]), width[test][:3], strict=True):
    print(f"  predicted {predicted:.2f} cm, measured {actual:.1f} cm")

figure = Figure(layout="constrained")
axes = figure.subplots()
axes.plot(history.loss, label="training")
axes.plot(history.validation_loss, label="test")
axes.set(title="Petal width", xlabel="epoch", ylabel="loss (half the MSE, cm²)", yscale="log")
axes.legend()
figure.savefig(args.plot)
print(f"The losses are drawn in {args.plot}")
