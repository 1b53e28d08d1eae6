"""`fit` and `Model` on images: the three recipes, and what a model does with new pictures."""

import io
import multiprocessing
import runpy
from pathlib import Path

import captures
import numpy as np
import pytest
from PIL import Image

from mlpcore import Model, fit
from mlpcore.images import load_digits, load_images
from mlpcore.images.encoding import ImageEncoding

IMAGES, LABELS = load_digits()
NEW, NEW_LABELS = IMAGES[1::50], LABELS[1::50]


@pytest.fixture(scope="module")
def plain_model():
    return fit(IMAGES[::5], LABELS[::5], hidden=[64], epochs=10)


def test_a_plain_model_matches_each_new_images_polarity(plain_model, tmp_path):
    plain_model.save(tmp_path / "m.mlp")
    mixed = np.where(np.arange(100)[:, None, None] % 2, NEW, ~NEW)
    assert np.array_equal(Model.load(tmp_path / "m.mlp").predict_proba(mixed), plain_model.predict_proba(NEW))
    assert plain_model.evaluate(NEW, NEW_LABELS)["accuracy"] > 0.8


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images / 255,
        lambda images: images.astype(np.int64),
        lambda images: images.astype(np.uint16) * 257,
        lambda images: images.reshape(-1, 784),
        lambda images: images[:, None],
        lambda images: np.stack([images] * 3, axis=-1),
        lambda images: images.repeat(3, axis=1).repeat(3, axis=2),
        lambda images: [Image.fromarray(~image).convert("RGB") for image in images],
        lambda images: images.tolist(),
        lambda images: [np.stack([image] * 3) for image in images],
        lambda images: (Image.fromarray(image).convert("LA").convert("La") for image in images),
        lambda images: np.select([images == 0, images == 255], [-0.1, 1.2], images / 255),  # resampled
    ],
)
def test_images_in_memory_may_take_any_usual_form(plain_model, form):
    assert np.array_equal(plain_model.encode(form(NEW)).inputs, NEW.reshape(-1, 784))


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize(("paper", "ink"), [(190, 50), (120, 20), (255, 160), (60, 110)])
def test_pencil_and_grey_paper_are_read_as_black_on_white(classic, paper, ink, tmp_path):
    fit(IMAGES[::5], LABELS[::5], hidden=[32], epochs=5, classic=classic).save(tmp_path / "m.mlp")
    model, faint = Model.load(tmp_path / "m.mlp"), np.rint(paper + NEW / 255 * (ink - paper))
    assert np.mean(model.predict(faint) == model.predict(NEW)) >= 0.97


def test_contrast_that_is_the_class_is_kept():
    faint = np.arange(100) % 2
    images = NEW // np.uint8(1 + 2 * faint[:, None, None])
    assert np.array_equal(fit(images, faint, epochs=1).encode(images).inputs, images.reshape(100, -1))


def test_files_may_come_as_a_column_of_paths_or_as_bytes(plain_model, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for path, image in zip(paths, NEW, strict=False):
        Image.fromarray(image).save(path)
    contents = [path.read_bytes() for path in paths]
    for source in (np.array(paths), np.array(paths, str), contents, map(io.BytesIO, contents)):
        assert np.array_equal(plain_model.encode(source).inputs, NEW[:3].reshape(3, -1))


def test_fit_takes_flat_rows_a_column_of_paths_and_a_goals_file(tmp_path):
    def weights(*data):
        return fit(*data, handwriting=True, epochs=1).network.weights

    paths = np.array([str(tmp_path / f"{index}.png") for index in range(len(NEW))])
    for path, image in zip(paths, NEW, strict=True):
        Image.fromarray(image).save(path)
    np.savetxt(tmp_path / "goals.txt", NEW_LABELS, "%d")
    expected = weights(NEW, NEW_LABELS)
    for data in ([NEW.reshape(-1, 784), NEW_LABELS], [paths, NEW_LABELS], [tmp_path / "goals.txt"]):
        assert np.array_equal(weights(*data), expected)


def test_one_thread_starts_no_other(demo_model, monkeypatch):
    monkeypatch.setattr("threading.Thread.start", lambda _: pytest.fail("a thread was started"))
    assert np.mean(demo_model.predict(IMAGES, threads=1) == LABELS) > 0.95


def test_one_image_gives_one_answer(plain_model):
    for image in (NEW[0], NEW[0].ravel(), np.dstack([NEW[0]] * 3), Image.fromarray(NEW[0]), NEW[0] > 128):
        assert plain_model.predict(image).tolist() == [0]


@pytest.mark.parametrize("images", [[], NEW - 300.0, NEW * np.nan, NEW.astype(str), NEW[:0], np.zeros(5)])
def test_what_is_not_an_image_is_refused(plain_model, images):
    with pytest.raises(ValueError, match=r"images|pixels"):
        plain_model.predict(images)


def test_brightness_that_is_the_class_is_not_inverted_away():
    night = np.arange(200) % 2
    images = np.random.default_rng(0).integers(0, 100, (200, 6, 6)) + 150 * (1 - night[:, None, None])
    assert fit(images, night, hidden=[8]).evaluate(images, night)["accuracy"] == 1


def test_a_target_loss_can_be_reached_and_momentum_learns():
    assert fit(NEW, NEW_LABELS, target_loss=0.01).network.history.stop_reason == "target_loss"
    for momentum in (0, 0.9):
        assert fit(NEW, NEW_LABELS, momentum=momentum).evaluate(IMAGES, LABELS)["accuracy"] > 0.65


def test_held_out_images_are_not_trained_on():
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(400, 8, 8)), rng.integers(2, size=400)
    model = fit(images, labels, validation=0.25)
    assert model.held_out.metrics["rows"] == 100
    assert model.held_out.metrics["accuracy"] < 0.65 < model.evaluate(images, labels)["accuracy"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (NEW_LABELS[1:], {}, "expected 100 labels"),
        (None, {}, "no labels"),
        ("digit", {}, "no column"),
        ([None, *NEW_LABELS[1:]], {}, "none missing"),
        (NEW_LABELS, {"classic": True, "handwriting": True}, "leave out"),
        (NEW_LABELS, {"classic": True, "hidden": [8, 4]}, "one size"),
        (NEW_LABELS, {"size": 1000}, "limit"),
    ],
)
def test_mistakes_are_named(labels, options, message):
    with pytest.raises(ValueError, match=message):
        fit(NEW, labels, **options)


@pytest.mark.parametrize("change", [{"size": [28, 27]}, {"scale": 0}, {"threshold": 0.5}, {"handwriting": 2}])
def test_an_unsound_encoding_is_refused(plain_model, change):
    description, arrays = plain_model.encoding.to_state()
    with pytest.raises(ValueError):
        ImageEncoding.from_state(description | change, arrays)


def test_the_classic_network_recalls_its_own_digits(shared_data):
    folder = shared_data / "classic-digits"
    model = fit(folder, classic=True)
    bitmaps, goals = load_images(folder, binary=True)
    assert model.network.sizes == (64, 32, 10)
    assert model.predict(folder).tolist() == model.predict(bitmaps).tolist() == goals.tolist()


def test_the_classic_network_copes_with_images_sorted_by_class():
    assert fit(IMAGES[::2], LABELS[::2], classic=True, epochs=3).evaluate(NEW, NEW_LABELS)["accuracy"] > 0.8


def test_the_demo_reads_png_files_as_it_reads_its_own_digits(demo_model, tmp_path):
    assert demo_model.held_out.metrics["accuracy"] > 0.96
    demo_model.save(tmp_path / ".mlp")
    for index, digit in enumerate(NEW):
        Image.fromarray(~digit).save(tmp_path / f"{index}.png")
    assert np.array_equal(
        Model.load(tmp_path / ".mlp").predict_proba(tmp_path), demo_model.predict_proba(NEW)
    )


@pytest.mark.parametrize("capture", captures.LOSSLESS)
def test_the_answer_does_not_depend_on_the_capture(demo_model, capture):
    rng = np.random.default_rng(0)
    sure = NEW[demo_model.predict_proba(NEW).max(axis=1) > 0.75]  # JPEG's noise can tip a doubtful one
    assert len(sure) >= 90
    assert np.array_equal(
        demo_model.predict([capture(digit, rng) for digit in sure]), demo_model.predict(sure)
    )


def test_the_demo_reads_other_peoples_writing(demo_model, shared_data):
    assert demo_model.evaluate(shared_data / "mnist" / "t10k-images-idx3-ubyte.gz")["accuracy"] >= 0.975
    assert demo_model.evaluate(shared_data / "handwriting")["accuracy"] >= 0.9


def test_a_blank_is_no_digit_and_is_not_trained_on(demo_model, capsys):
    images = NEW.copy()
    images[1] = 255
    assert demo_model.predict(images[:2]).tolist() == [0, None]
    fit(images, NEW_LABELS, handwriting=True, epochs=1, verbose=True)
    assert "Left out 1 blank image: image 1" in capsys.readouterr().err


def trained_weights(threads):
    return fit(IMAGES[::2], LABELS[::2], handwriting=True, epochs=1, threads=threads).network.weights.copy()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_handwriting_trains_alike_on_any_threads_and_after_a_fork():
    expected = trained_weights(2)
    assert np.array_equal(trained_weights(1), expected)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(trained_weights, [2]).get(60), expected)


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digits.py"), run_name="__main__")
    assert "A 7 drawn in blue is read as 7" in capsys.readouterr().out
