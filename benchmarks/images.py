"""The figures in docs/images.md: python -m benchmarks.images [PART ...].

The parts are reading, commands, best, loading, distortion and captures; the default is all of them.
MLPCORE_TEST_DATA must name a folder that holds mnist/, handwriting/ and numbers/.
"""

import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from mlpcore import MLP, DataWarning, Model, Rows, fit
from mlpcore.images import load_digits, load_images
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding

from .timing import best_time, describe_machine, format_seconds, format_table

DATA = Path(os.environ.get("MLPCORE_TEST_DATA", "."))
TRAIN, TEST = (DATA / "mnist" / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))


@cache
def demo_model() -> Model:
    return fit(*load_digits(), handwriting=True)


def generators(name: str) -> SimpleNamespace:
    """One of the tests' modules that generate pictures."""
    return SimpleNamespace(
        **runpy.run_path(str(Path(__file__).parents[1] / "tests" / "images" / f"{name}.py"))
    )


def reading(scratch: Path) -> str:
    """The demo's model on real numbers, and on pictures generated from MNIST's test digits."""
    model, pages, test = demo_model(), generators("written_pages"), load_images(TEST)
    rng, rows = np.random.default_rng(2024), []

    def add(name, right):
        rows.append([name, f"{sum(right):,} of {len(right):,}", f"{np.mean(right):.1%}"])

    def score(name, pictures, texts, ignored=" "):
        found = [re.sub(f"[{ignored}]", "", text) for text in model.read_all(pictures)]
        add(name, [one == text for one, text in zip(found, texts, strict=True)])

    for name, folder, ignored in (
        ("Phone photos of numbers", "photos", " "),
        ("Cheque amounts, digits only", "cheques", "^0-9"),
    ):
        files = sorted((DATA / "numbers" / folder).iterdir())
        score(name, files, [file.name.partition("_")[0].replace("-", "\n") for file in files], ignored)
    for name, folder in (("Phone photos of one digit", "photos"), ("Scans of one digit", "scans")):
        files = sorted((DATA / "handwriting" / folder).glob("*/*.png"))
        score(name, files, [file.parent.name for file in files])
    texts = [pages.random_digits(rng, 2, 2) for _ in range(500)]
    inks = [pages.cropped(pages.write(text, *test, rng, 20, (-0.12, 0.2)), rng) for text in texts]
    pairs = [np.uint8(255 - 255 * ink) for ink in inks]
    score("Generated: two digits, tightly cropped, often touching", pairs, texts)
    texts = [f"{rng.uniform(-99, 99):.1f}" for _ in range(200)]
    photos = [pages.photograph(pages.write(text, *test, rng), rng, turn=4) for text in texts]
    score("Generated: with a point, and half with a minus", photos, texts)
    for name, kinds in (
        ("on squared paper", ["squared"]),
        ("in grey boxes", ["tinted"]),
        ("on any form", pages.FORMS),
    ):
        texts = [pages.random_digits(rng, 1, 4) for _ in range(180)]
        forms = [pages.on_form(kinds[i % len(kinds)], text, *test, rng) for i, text in enumerate(texts)]
        score(f"Generated: 1 to 4 digits {name}", forms, texts)
    empty = [pages.on_form(kind, " " * (1 + i % 5), *test, rng) for kind in pages.FORMS for i in range(200)]
    score("Generated: empty forms", empty, [""] * len(empty))
    phone = generators("phone_photos")
    texts = [pages.random_digits(rng, 2, 6) for _ in range(160)]
    kinds = [{"paper": paper} for paper in phone.RULINGS] + [{"board": True}, {"desk": True}, {"turn": 20}]
    photos = [phone.photo(text, *test, rng, **kinds[i % len(kinds)]) for i, text in enumerate(texts)]
    score("Generated phone photos: 2 to 6 digits", photos, texts)
    texts = [f"{rng.uniform(0, 99):.1f}" for _ in range(200)]
    for name, gaps in (("a point", (0.05, 0.25)), ("a point that all but touches", (-0.12, 0.06))):
        photos = [
            phone.photo(text, *test, rng, phone.RULINGS[i % 3], point_gaps=gaps)
            for i, text in enumerate(texts)
        ]
        kept = [re.search("[.,]", text) is not None for text in model.read_all(photos)]
        add(f"Generated phone photos: {name} is kept", kept)
    blanks = [phone.form(kind, " " * (1 + i % 5), *test, rng) for kind in phone.BLANKS for i in range(75)]
    score("Generated phone photos: empty forms", blanks, [""] * len(blanks))
    for name, pictures in (("empty forms", empty[::3]), ("two digits", pairs)):
        add(f"`predict` gives no label: {name}", [answer is None for answer in model.predict(pictures)])
    return f"{format_table(['Pictures', 'Exactly right', 'Share'], rows)}\n\n{large_photo(scratch)}"


def large_photo(scratch: Path) -> str:
    model, pages, rng = demo_model(), generators("written_pages"), np.random.default_rng(0)
    lines = [" ".join(pages.random_digits(rng, 5, 5) for _ in range(4)) for _ in range(10)]
    ink = pages.sheet(lines, *load_images(TEST), rng)
    ink = np.pad(
        ink, [(0, max(wanted - side, 0)) for wanted, side in zip((1000, 1333), ink.shape, strict=True)]
    )
    photo, grid, sentences = scratch / "sheet.jpg", np.zeros(ink.shape), []
    grid[::27] = grid[:, ::27] = 0.4
    for paper, printed in (("plain", 0), ("squared", grid)):
        pages.photograph(ink, rng, printed, turn=3).resize((4000, 3000)).convert("RGB").save(
            photo, quality=90
        )
        found = sum(one.text.isdigit() for one in model.read(photo).characters)
        seconds = format_seconds(best_time(lambda: model.read(photo)))
        sentences.append(f"On {paper} paper it takes {seconds}, and {found} digits are found.")
    return " ".join(["A generated 12-megapixel JPEG has 200 digits.", *sentences])


def commands(scratch: Path) -> str:
    """Whole commands, from the start of the interpreter, and how well their models read."""
    styles = [], ["--no-european-styles"]
    both_ways = [[*recipe, *flag] for recipe in (["demo"], ["train", TRAIN]) for flag in styles]
    return _run(scratch, [*both_ways, ["train", TRAIN, "--handwriting"]])


def best(scratch: Path) -> str:
    """The most accurate recipe, with three seeds."""
    return _run(
        scratch, [["train", TRAIN, "--handwriting", "--effort", "best", "--seed", seed] for seed in "012"]
    )


def _run(scratch: Path, commands: list[list]) -> str:
    rows = []
    for command in commands:
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "mlpcore", *command, "-o", scratch / "m.mlp"]
        subprocess.run(arguments, check=True, capture_output=True)
        seconds = format_seconds(time.perf_counter() - start)
        model = Model.load(scratch / "m.mlp")
        sources = TEST, DATA / "handwriting" / "scans", DATA / "handwriting"
        test, scans, everything = (model.evaluate(source)["accuracy"] for source in sources)
        name = " ".join("MNIST" if word == TRAIN else str(word) for word in command)
        rows.append([f"`mlpcore {name}`", seconds, f"{test:.2%}", f"{scans:.1%}", f"{everything:.1%}"])
    return format_table(["Command", "Time", "MNIST test set", "70 scans", "All 99"], rows)


def loading(scratch: Path) -> str:
    """A folder of small PNGs and one large photo, against Pillow's decoding alone."""
    images, labels = load_images(TEST)
    paths = [scratch / "pngs" / str(label) / f"{index}.png" for index, label in enumerate(labels)]
    for path, image in zip(paths, images, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(~image).save(path)
    photo = scratch / "photo.jpg"
    Image.fromarray(~np.pad(images[0], 20)).resize((4000, 3000)).convert("RGB").save(photo)
    encode = demo_model().encode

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
    """How often the demo's model keeps its answer for 300 test digits, by generated capture."""
    kinds, model, digits = generators("captures"), demo_model(), load_images(TEST)[0][:300]
    expected, rng, rows = model.predict(digits), np.random.default_rng(0), []
    for capture in kinds.LOSSLESS + kinds.HARSH:
        same = np.mean([model.predict(capture(digit, rng))[0] for digit in digits] == expected)
        rows.append([capture.__name__.replace("_", " "), f"{same:.1%}"])
    return format_table(["Capture", "Same answer"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, commands, best, loading, distortion, captures)}
    if not TRAIN.exists() or not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    warnings.simplefilter("ignore", DataWarning)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            print(f"\n{parts[name](Path(folder))}", flush=True)
