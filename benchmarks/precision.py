"""What bfloat16 and int8 cost in accuracy on real images: `python -m benchmarks.precision`.

A processor without the bfloat16 instruction spells out the same arithmetic, slowly.
"""

import numpy as np

from mlpcore import MLP, Adam, Rows, engine
from mlpcore.engine import cpu

from .race.problems import IMAGE_SETS, read_images
from .timing import format_table

SEEDS = 3
HELD_OUT = 10_000  # the last training images


def insist_on_bfloat16() -> None:
    if engine.kernels_for("float32").HAS_BFLOAT16_INSTRUCTION and "avx512_bf16" not in cpu.features():
        engine.ISA = "avx2"
    usual = engine.arithmetic_for
    engine.arithmetic_for = lambda precision: "bfloat16" if precision == "bfloat16" else usual(precision)


def measure(pixels: np.ndarray, labels: np.ndarray, seed: int) -> list[float]:
    """The two final losses, and the accuracies: trained in each precision, and frozen in each."""
    X, y = Rows(pixels[:-HELD_OUT], 1 / 255), labels[:-HELD_OUT]
    nets = [
        MLP(
            [784, 256, 128, 10],
            output="softmax",
            optimizer=Adam(0.002, schedule="cosine"),
            batch_size=128,
            precision=precision,
            seed=seed,
        )
        for precision in ("full", "bfloat16")
    ]
    losses = [net.train(X, y, epochs=4).loss[-1] for net in nets]
    frozen = [nets[0].freeze(precision, Rows(pixels[:2000], 1 / 255)) for precision in ("bfloat16", "int8")]
    held = Rows(pixels[-HELD_OUT:], 1 / 255)
    return losses + [np.mean(one.predict(held).argmax(axis=1) == labels[-HELD_OUT:]) for one in nets + frozen]


def main() -> None:
    insist_on_bfloat16()
    rows = []
    for name in ("mnist", "fashion"):
        means = np.mean([measure(*read_images(IMAGE_SETS[name]), seed) for seed in range(SEEDS)], axis=0)
        rows.append([name, *(f"{loss:.4f}" for loss in means[:2]), *(f"{share:.2%}" for share in means[2:])])
    header = [
        "Data",
        "Loss",
        "in bfloat16",
        "Accuracy",
        "trained in bfloat16",
        "frozen in bfloat16",
        "in int8",
    ]
    print(format_table(header, rows))


if __name__ == "__main__":
    main()
