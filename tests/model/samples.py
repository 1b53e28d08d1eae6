"""Generated data, and a small trained thing of each kind that a model file can hold."""

import numpy as np

from mlpcore import MLP, Frozen, Model, Quantile, RMSprop, fit

KINDS = ("network", "images", "classic", "handwriting", "table-values", "table-labels")
KINDS_SINCE_2 = ("network-quantiles", "table-ensemble", "table-targets", "table-text")
KINDS_SINCE_3 = ("frozen-full", "frozen-bfloat16", "frozen-int8")


def pictures(n):
    """Dark strokes on paper. Integer arithmetic keeps them the same under any NumPy."""
    images = np.full((n, 12, 12), 235, np.uint8)
    for i, image in enumerate(images):
        image[3 + i % 5 : 5 + i % 5, 1 + i % 3 : 11] = 10 + i % 50
        image[:] = image.T.copy() if i % 2 else image
    return images


def table(n):
    import pandas

    i = np.arange(n)
    return pandas.DataFrame(
        {
            "area": np.where(i % 11 == 0, np.nan, 30 + i * 37 % 1009 / 7),
            "rooms": 1 + i % 5,
            "town": np.array(["Ayr", "Bath", "Cork"])[i % 3],
            "garden": i % 7 < 3,
            "sold": pandas.to_datetime(1_600_000_000 + i * 7919 % 4001 * 10_007, unit="s"),
            "client": [f"10.0.{k % 4}.{k % 3}" for k in i],
            "remark": [f"a {('small', 'fine', 'grand')[k % 3]} house, number {k % 50} of {k}" for k in i],
            "price": 5e4 * (i % 5) + 2e4 * (i % 3) + i * 37 % 1009,
        }
    )


def trained(kind):
    if kind == "network":
        net, rows = MLP([144, 3, 2], activation="tanh", output="softmax", seed=0), pictures(40) / 255
        net.train(rows, np.arange(40) % 2, epochs=50)
        return net
    if kind.startswith("frozen"):
        net, rows = MLP([144, 32, 2], output="softmax", precision="bfloat16", seed=0), pictures(40) / 256
        net.train(rows, np.arange(40) % 2, epochs=10)
        return net.freeze(kind.removeprefix("frozen-"), rows)
    if kind == "network-quantiles":
        net = MLP([144, 3, 2], activation="gelu", loss=Quantile(0.1, 0.9), optimizer=RMSprop(), seed=0)
        net.train(pictures(40) / 255, np.arange(40) % 2, epochs=50)
        return net
    if kind == "table-text":
        return fit(table(200)[["remark", "town"]], "town", text="remark", hidden=3)
    if kind in ("table-ensemble", "table-targets"):
        targets = "town" if kind == "table-ensemble" else ["price", "garden"]
        return fit(table(200)[["area", "rooms", "town", "garden", "price"]], targets, effort="quick")
    if kind.startswith("table"):
        return fit(
            table(2000).drop(columns="remark"),
            "price" if kind == "table-values" else "town",
            hidden=3,
            epochs=3,
        )
    options = {} if kind == "images" else {kind: True}
    return fit(pictures(40), ["flat", "upright"] * 20, hidden=3, epochs=30, **options)


def load(kind, path):
    return {"network": MLP, "frozen": Frozen}.get(kind.split("-")[0], Model).load(path)


def outputs(kind, model):
    if kind.startswith("frozen"):  # bfloat16 holds these inputs exactly, so every processor agrees
        return model.predict(pictures(6) / 256)
    if kind.startswith("network"):
        return model.predict(pictures(6) / 255)
    return model.outputs(model.encode(table(6) if kind.startswith("table") else pictures(6)))
