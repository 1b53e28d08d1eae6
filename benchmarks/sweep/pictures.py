"""Calls and commands that take images: the bundled digits repeated, and one of them enlarged."""

import gzip
import io
import struct
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from mlpcore import Model, Rows, fit, load_bitmap, load_digits, load_images
from mlpcore.draw import DrawingServer
from mlpcore.report import write_report

from . import Case, Cases, command_case

EPOCHS = 2
MOST_FILES = 7000


def digits(count: int) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_digits()
    order = np.resize(np.random.default_rng(0).permutation(len(images)), count)
    return images[order], labels[order]


def write_idx(path: Path, array: np.ndarray) -> None:
    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes(), compresslevel=1))


def images(count: int, folder: Path) -> Cases:
    X, y = digits(count)
    idx, classes, saved = folder / "set-images-idx3-ubyte.gz", folder / "classes", folder / "model.mlp"
    write_idx(idx, X)
    write_idx(folder / "set-labels-idx1-ubyte.gz", y)
    files = [classes / str(label) / f"{number}.png" for number, label in enumerate(y[:MOST_FILES])]
    for file, image in zip(files, X, strict=False):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - image).save(file)
    yield Case(
        "load_images, IDX", partial(load_images, idx), "gzip", lambda: gzip.decompress(idx.read_bytes())
    )
    pillow = "Pillow", lambda: [np.asarray(Image.open(file)) for file in files]
    yield Case(f"load_images, {len(files):,} PNG files", partial(load_images, classes), *pillow)

    for recipe in ("classic", "handwriting", "default"):
        train = partial(fit, X, y, epochs=EPOCHS, **({} if recipe == "default" else {recipe: True}))
        model = train()
        model.save(saved)
        rows = Rows(model.encode(X).inputs, scale=model.encode(X[:1]).scale)
        engine = "the engine alone", partial(model.network.predict, rows)
        yield Case(f"Model.predict, {recipe}", partial(model.predict, X), *engine)
        yield Case(f"Model.evaluate, {recipe}", partial(model.evaluate, X, y), *engine)
        spare = Model.load(saved).network
        yield Case(f"fit, {recipe}", train, "the engine alone", partial(spare.train, rows, y, epochs=EPOCHS))

    judge = partial(model.judge, model.encode(idx, labelled=True))
    yield Case(
        "write_report", partial(write_report, model, folder / "report.html", judge()), "Model.judge", judge
    )
    work = partial(fit, idx, epochs=EPOCHS)
    yield command_case(["train", idx, "-o", folder / "new.mlp", "--epochs", EPOCHS], "numpy", work, "IDX")
    yield command_case(["predict", saved, idx], "numpy", partial(model.predict_proba, idx), "IDX")
    yield command_case(["evaluate", saved, idx], "numpy", partial(model.evaluate, idx), "IDX")
    some = files[:300]
    yield command_case(["recall", saved, *some], "numpy", partial(model.predict, some), f"{len(some)} files")


def photos(width: int, folder: Path) -> Cases:
    X, y = digits(500)
    picture = (
        Image.fromarray(230 - X[0] // 4 * 3).resize((width, width * 3 // 4), Image.BICUBIC).convert("RGB")
    )
    models = {"default": fit(X, y, epochs=1), "handwriting": fit(X, y, epochs=1, handwriting=True)}
    for ending in ("png", "jpg", "bmp"):
        path = folder / f"digit.{ending}"
        picture.save(path)
        pillow = "Pillow, to grey", lambda path=path: np.asarray(Image.open(path).convert("L"))
        yield Case(f"load_bitmap, {ending}", partial(load_bitmap, path), *pillow)
        for recipe, model in models.items():
            yield Case(f"Model.predict, {recipe}, {ending}", partial(model.predict, path), *pillow)
    drawing = io.BytesIO()
    picture.thumbnail((1500, 1500))
    picture.save(drawing, "png")
    with DrawingServer(models["handwriting"]) as server:
        pillow = "Pillow, to grey", lambda: Image.open(drawing).convert("L")
        yield Case(
            "a drawing's answer, up to 1,500 wide", partial(server.recall, drawing.getvalue()), *pillow
        )
    if width < 100:  # these have one size only
        yield command_case(["demo"], "numpy", lambda: fit(*load_digits(), handwriting=True))
        yield command_case(["info"], "numpy", lambda: None)
