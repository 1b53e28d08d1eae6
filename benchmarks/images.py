"""The figures in docs/images.md: python -m benchmarks.images [commands loading distortion captures].

MLPCORE_TEST_DATA must name a folder that holds mnist/ and handwriting/.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from mlpcore import MLP, Model, Rows, fit
from mlpcore.images import load_digits, load_images
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding

from .timing import best_time, describe_machine, format_seconds, format_table

DATA = Path(os.environ.get("MLPCORE_TEST_DATA", "."))
TRAIN, TEST = (DATA / "mnist" / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))


def commands(scratch: Path) -> str:
    """Whole commands, from the start of the interpreter, and how well their models read."""
    rows = []
    for command in (["demo"], ["train", TRAIN], ["train", TRAIN, "--handwriting"]):
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "mlpcore", *command, "-o", scratch / "m.mlp"]
        subprocess.run(arguments, check=True, capture_output=True)
        seconds = format_seconds(time.perf_counter() - start)
        model = Model.load(scratch / "m.mlp")
        test, scans = (model.evaluate(source)["accuracy"] for source in (TEST, DATA / "handwriting"))
        name = " ".join("MNIST" if word == TRAIN else str(word) for word in command)
        rows.append([f"`mlpcore {name}`", seconds, f"{test:.2%}", f"{scans:.1%}"])
    return format_table(["Command", "Time", "MNIST test set", "Scans and photos"], rows)


def loading(scratch: Path) -> str:
    """A folder of small PNGs and one large photo, against Pillow's decoding alone."""
    images, labels = load_images(TEST)
    paths = [scratch / "pngs" / str(label) / f"{index}.png" for index, label in enumerate(labels)]
    for path, image in zip(paths, images, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(~image).save(path)
    photo = scratch / "photo.jpg"
    Image.fromarray(~np.pad(images[0], 20)).resize((4000, 3000)).convert("RGB").save(photo)
    encode = ImageEncoding.for_handwriting().encode

    def row(name, run, files):
        def decode():
            for file in map(str, files):
                with Image.open(file) as image:
                    image.load()

        ours, pillow = best_time(run), best_time(decode)
        return [name, format_seconds(ours), format_seconds(pillow), f"{ours / pillow:.2f}x"]

    rows = [
        row("`load_images`, 10,000 PNGs of 28x28", lambda: load_images(scratch / "pngs"), paths),
        row("Read and normalise the same", lambda: encode(scratch / "pngs"), paths),
        row("Read and normalise a 12-megapixel JPEG", lambda: encode(photo), [photo]),
    ]
    return format_table(["Job", "Time", "Pillow, decoding only", "Ratio"], rows)


def distortion(scratch: Path) -> str:
    """An epoch of 784-512-256-10 on normalised MNIST, with and without distortion."""
    images, labels = load_images(TRAIN)
    pixels = ImageEncoding.for_handwriting().encode(images).inputs

    def epoch(augment, threads):
        network = MLP([784, 512, 256, 10], output="softmax", batch_size=256, seed=0)
        rows = Rows(pixels, scale=1 / 255, augment=augment)
        return best_time(lambda: network.train(rows, labels, epochs=1, threads=threads, progress=False))

    rows = []
    for threads in (1, 2):
        plain, distorted = epoch(None, threads), epoch(Distortion(), threads)
        rows.append([str(threads), *map(format_seconds, (plain, distorted)), f"{distorted / plain - 1:+.0%}"])
    return format_table(["Threads", "Plain epoch", "Distorted", "Cost"], rows)


def captures(scratch: Path) -> str:
    """How often the demo's model keeps its answer for 1,000 test digits, by generated capture."""
    kinds = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "images" / "captures.py"))
    model, digits = fit(*load_digits(), handwriting=True), load_images(TEST)[0][:1000]
    expected, rng, rows = model.predict(digits), np.random.default_rng(0), []
    for capture in kinds["LOSSLESS"] + kinds["HARSH"]:
        same = np.mean([model.predict(capture(digit, rng))[0] for digit in digits] == expected)
        rows.append([capture.__name__.replace("_", " "), f"{same:.1%}"])
    return format_table(["Capture", "Same answer"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, loading, distortion, captures)}
    if not TRAIN.exists() or not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            print(f"\n{parts[name](Path(folder))}", flush=True)
