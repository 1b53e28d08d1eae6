"""16-bit, 32-bit and float images are read on one scale, which training fixes."""

import numpy as np
import pytest
from PIL import Image

from mlpcore import Model, fit
from mlpcore.base.notes import DataWarning
from mlpcore.images import load_digits, load_images
from mlpcore.images.encoding import ImageEncoding

pytestmark = pytest.mark.filterwarnings("error::mlpcore.base.notes.DataWarning")

DIGITS, LABELS = (array[::50] for array in load_digits())
BRIGHT = np.arange(20) % 2


def exposures(dark, bright, dtype):
    """A spot on black, which is dark and bright by turns."""
    images = np.zeros((20, 6, 6), dtype)
    images[:, 2:4, 2:4] = np.where(BRIGHT, bright, dark)[:, None, None]
    return images


def save_set(folder, images, suffix="tif"):
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index}.{suffix}")
    np.savetxt(folder / "goals.txt", BRIGHT, "%d")
    return folder


SETS = [
    (200, 60_000, np.uint16, [0, 234]),
    (200, 4000, np.uint16, [12, 250]),  # 12 bits in a 16-bit file
    (200, 1000, np.int32, [50, 250]),
    (2**16, 2**24 - 1, np.int32, [1, 255]),
    (1, 200, np.float32, [1, 200]),
    (0.5, 999.5, np.float32, [0, 253]),
    (0.001, 0.004, np.float32, [63, 254]),
]


@pytest.mark.parametrize(("dark", "bright", "dtype", "grey"), SETS)
def test_a_dark_picture_stays_dark_in_any_container_and_company(tmp_path, dark, bright, dtype, grey):
    images = exposures(dark, bright, dtype)
    folder = save_set(tmp_path, images)
    assert load_images(folder)[0][:2, 2, 2].tolist() == grey
    for trained in (fit(images, BRIGHT, epochs=1), fit(folder, epochs=1)):
        trained.save(tmp_path / ".model")
        model = Model.load(tmp_path / ".model")
        assert model.encode(folder).inputs.max(axis=1).tolist() == grey * 10
        for index in (0, 1):
            path, image = folder / f"{index}.tif", images[index]
            for source in (path, path.read_bytes(), Image.fromarray(image), image, image.astype(float)):
                assert model.encode(source).inputs.max() == grey[index]


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_a_picture_of_ones_among_grey_ones_is_no_bitmap(dtype):
    images = exposures(1, 200, dtype)
    assert fit(images, BRIGHT, epochs=1).encode(images[0]).inputs.max() == 1


@pytest.mark.parametrize(
    "deepen",
    [
        lambda images: images.astype(np.uint16) * 257,
        lambda images: images.astype(np.int16) * 16,
        lambda images: images / 255,
        lambda images: images / 127.5 - 1,
        lambda images: images.astype(np.uint16) + 30_000,  # a narrow band, as from a thermal camera
        lambda images: np.stack([images.astype(np.uint16) * 257] * 3, axis=-1),
        lambda images: [image.astype(np.uint16) * 257 if i % 2 else image for i, image in enumerate(images)],
    ],
)
@pytest.mark.parametrize("handwriting", [False, True])
def test_depth_does_not_change_what_is_learned(deepen, handwriting):
    model, plain = (fit(x, LABELS, epochs=1, handwriting=handwriting) for x in (deepen(DIGITS), DIGITS))
    assert np.array_equal(model.network.weights, plain.network.weights)
    assert np.array_equal(model.predict_proba(deepen(DIGITS)), plain.predict_proba(DIGITS))
    assert np.array_equal(model.predict_proba(DIGITS), plain.predict_proba(DIGITS))


def test_a_model_of_8_bit_images_judges_each_deep_one_alone():
    model = fit(DIGITS, LABELS, epochs=1)
    mixed = DIGITS[:2].astype(np.uint16) * np.array([1, 257], np.uint16)[:, None, None]
    assert np.array_equal(model.encode(mixed).inputs, DIGITS[:2].reshape(2, -1))
    with pytest.warns(DataWarning, match="1 image as 16-bit and nearly black"):
        model.predict(DIGITS[0].astype(np.uint16) * 16)


@pytest.mark.parametrize(("trained", "given"), [(1.0, 1 / 255), (1 / 255, 1.0), (257.0, 1 / 255)])
def test_images_plainly_on_another_scale_are_read_on_their_own(trained, given):
    data = fit(DIGITS * trained, LABELS, epochs=1).encode(DIGITS[:2] * given)
    assert np.array_equal(data.inputs, DIGITS[:2].reshape(2, -1))
    assert "2 images on another scale" in data.notes[0]


def test_values_beyond_the_training_range_are_clipped_and_named():
    model = fit(exposures(200, 4000, np.uint16), BRIGHT, epochs=1)
    data = model.encode(exposures(200, 9000, np.uint16)[:2])
    assert data.inputs.max(axis=1).tolist() == [12, 255]
    assert data.notes == ["Clipped 1 image to the training images' range of 0 to 4,096: image 1"]


def test_a_file_with_nan_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"1\.tif.*NaN"):
        fit(save_set(tmp_path, exposures(1, np.nan, np.float32)))


@pytest.mark.parametrize("levels", [[1, 1, False], [0, float("inf"), False], [0, 1, "no"]])
def test_unsound_levels_are_refused(levels):
    description, arrays = ImageEncoding((2, 2)).to_state()
    with pytest.raises(ValueError):
        ImageEncoding.from_state(description | {"levels": levels}, arrays)


@pytest.mark.parametrize(("dark", "bright", "dtype", "grey"), SETS)
def test_the_onnx_export_keeps_the_scale(tmp_path, dark, bright, dtype, grey):
    runtime = pytest.importorskip("onnxruntime")
    from mlpcore.exchange import export

    images = exposures(dark, bright, dtype)
    model = fit(images, BRIGHT, epochs=5)
    export(model, tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    [scores] = session.run(["probabilities"], {"input": images.reshape(20, -1).astype(np.float32)})
    np.testing.assert_allclose(scores, model.predict_proba(images), atol=1e-5)
