"""Tables of pixels, framing, effort and the generated styles."""

import captures
import numpy as np
import pytest
from PIL import Image

from mlpcore import Model, fit
from mlpcore.base.notes import DataWarning
from mlpcore.cli import main
from mlpcore.images import load_digits

DIGITS, LABELS = (array[::5] for array in load_digits())
NAMES = [f"pixel{index}" for index in range(784)]


def write_table(path, columns, names):
    np.savetxt(path, np.column_stack(columns), "%d", ",", header=",".join(names), comments="")
    return str(path)


@pytest.fixture(scope="module")
def plain_model():
    return fit(DIGITS, LABELS, hidden=64)


@pytest.mark.parametrize("options", [{"handwriting": True}, {"size": 14}])
@pytest.mark.parametrize(
    ("names", "target"), [(["label", *NAMES], None), (["digit", *NAMES], "digit"), ([], None)]
)
def test_a_table_of_pixels_trains_as_its_images_do(tmp_path, options, names, target):
    pytest.importorskip("pyarrow")
    images, labels = DIGITS[::10], LABELS[::10]
    table = write_table(tmp_path / "train.csv", [labels, images.reshape(100, -1)], names)
    options = options | {"hidden": 16, "epochs": 2}
    model, expected = fit(table, target, **options), fit(images, labels, **options)
    assert np.array_equal(model.network.weights, expected.network.weights)
    assert model.evaluate(table)["accuracy"] == model.evaluate(images, labels)["accuracy"]
    unlabelled = write_table(tmp_path / "test.csv", [images.reshape(100, -1)], names[1:])
    assert np.array_equal(model.predict_proba(unlabelled), model.predict_proba(images))


def test_a_frame_of_pixels_that_are_not_square():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(DIGITS[::10, :, 4:24].reshape(100, -1)).assign(label=LABELS[::10])
    assert fit(frame, "label", size=(20, 28), epochs=1).encoding.size == (20, 28)
    with pytest.raises(ValueError, match="560 columns of pixels make no square"):
        fit(frame, "label", handwriting=True)
    with pytest.raises(ValueError, match="not a pixel's value"):
        fit(frame.astype(float).mask(frame == 254), "label", size=(20, 28))


def test_a_wide_table_is_summarised(tmp_path, capsys):
    pytest.importorskip("pyarrow")
    table = write_table(tmp_path / "t.csv", [LABELS[::5], DIGITS[::5].reshape(200, -1)], ["label", *NAMES])
    assert main(["train", table, "--target", "label", "--epochs", "1", "-o", str(tmp_path / "m.mlp")]) == 0
    told = capsys.readouterr().err
    assert len(told.splitlines()) < 40
    assert "pixel0 and " in told


@pytest.mark.parametrize("capture", [captures.padded, captures.thin_pen, captures.uneven_light])
def test_a_new_picture_is_framed_as_the_training_images_were(plain_model, tmp_path, capture):
    rng, digits = np.random.default_rng(0), DIGITS[::25]
    plain_model.save(tmp_path / "m.mlp")
    answers = Model.load(tmp_path / "m.mlp").predict([capture(digit, rng) for digit in digits])
    assert np.mean(answers == plain_model.predict(digits)) >= 0.85


def test_a_picture_of_the_models_size_is_centred_only_if_it_is_not(plain_model):
    assert np.array_equal(plain_model.encode(DIGITS).inputs, DIGITS.reshape(-1, 784))
    small = [np.pad(Image.fromarray(digit).resize((16, 16)), ((0, 12), (12, 0))) for digit in DIGITS[::25]]
    assert np.mean(plain_model.predict(small) == LABELS[::25]) >= 0.8


def test_a_framed_model_gives_no_label_for_two_digits_or_none(plain_model):
    with pytest.warns(DataWarning, match="several characters.*handwriting=True"):
        assert plain_model.predict([np.hstack(DIGITS[[0, 500]]), np.zeros((60, 60))]).tolist() == [None, None]


def test_images_that_are_not_centred_characters_are_not_framed():
    rng = np.random.default_rng(0)
    scattered = np.array(
        [np.pad(digit, [(n, 20 - n) for n in rng.integers(20, size=2)]) for digit in DIGITS[::10]]
    )
    solid = np.pad(np.full((100, 20, 20), 255, np.uint8), ((0, 0), (4, 4), (4, 4)))
    for images in (scattered, solid):
        assert fit(images, LABELS[::10], hidden=8, epochs=1).encoding.framing is None


@pytest.mark.parametrize("handwriting", [False, True])
def test_generated_styles_can_be_switched_off(capsys, handwriting):
    for off, n_rows in ((False, 990), (True, 900)):
        fit(DIGITS, LABELS, handwriting=handwriting, no_european_styles=off, hidden=8, epochs=1, verbose=True)
        assert f"on {n_rows} rows" in capsys.readouterr().err


@pytest.mark.parametrize("handwriting", [False, True])
def test_more_effort_trains_for_longer(handwriting):
    def epochs(effort):
        options = {"handwriting": handwriting, "effort": effort, "hidden": 4, "batch_size": 20}
        return len(fit(DIGITS[::50], LABELS[::50], **options).network.history.loss)

    assert epochs("quick") < epochs("default") == epochs(None) < epochs("best")
    with pytest.raises(ValueError, match="leave out effort"):
        fit(DIGITS, LABELS, classic=True, effort="best")
