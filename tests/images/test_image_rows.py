"""Every page gets a row with its own name and label, and whatever gets none is named."""

import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence, TiffImagePlugin

from mlpcore import fit
from mlpcore.base.notes import DataWarning
from mlpcore.images import load_bitmap, load_digits, load_images
from mlpcore.images.encoding import ImageEncoding

DIGITS, LABELS = (array[::50] for array in load_digits())
PAGES = DIGITS[::10]  # 0 to 9
ENCODING = ImageEncoding((28, 28))


def save(path, images, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *others = map(Image.fromarray, images)
    first.save(path, **({"save_all": True, "append_images": others} if others else {}), **options)
    return path


def read(source):
    return ENCODING.encode(source).inputs.reshape(-1, 28, 28)


@pytest.mark.parametrize(
    ("suffix", "options"), [("tif", {}), ("gif", {}), ("png", {}), ("webp", {"lossless": True})]
)
def test_every_frame_gets_a_row(tmp_path, suffix, options):
    many, one = save(tmp_path / f"a.{suffix}", PAGES[:3], **options), save(tmp_path / "b.png", PAGES[3:4])
    assert ENCODING.encode(tmp_path).columns["file"] == [f"{many}:0", f"{many}:1", f"{many}:2", str(one)]
    for source in (tmp_path, [many, one], [many.read_bytes(), PAGES[3]]):
        assert np.array_equal(read(source), PAGES[:4])
    with Image.open(many) as image:
        assert np.array_equal(read(ImageSequence.Iterator(image)), PAGES[:3])
    with pytest.warns(DataWarning, match="only the first page"):
        assert np.array_equal(load_bitmap(many, ink="light"), PAGES[0] >= 128)


def test_thumbnails_and_previews_are_no_pages(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for image, kind in ((PAGES[0], 2), (PAGES[0, ::2, ::2], 1), (PAGES[1], 2)):
            Image.fromarray(image).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    assert np.array_equal(read(tmp_path / "a.tif"), PAGES[:2])
    assert len(read(save(tmp_path / "a.jpg", PAGES[:2], format="MPO"))) == 1


@pytest.mark.parametrize(
    ("goals", "labels"),
    [("x\ny", "xxxy"), ("b.png y\na.tif x", "xxxy"), ("p\nq\nr\ns", "pqrs")],
)
def test_a_label_is_for_a_file_or_for_a_page(tmp_path, goals, labels):
    save(tmp_path / "a.tif", PAGES[:3])
    save(tmp_path / "b.png", PAGES[3:4])
    (tmp_path / "goals.txt").write_text(goals)
    images, found = load_images(tmp_path)
    assert np.array_equal(images, PAGES[:4]) and found.tolist() == list(labels)
    (tmp_path / "goals.txt").write_text("x\ny\nz")
    with pytest.raises(ValueError, match="3 labels for 4 images in 2 files"):
        load_images(tmp_path)


@pytest.mark.parametrize("handwriting", [False, True])
def test_pages_train_as_the_same_images_do(tmp_path, handwriting):
    def trained(*data):
        return fit(*data, epochs=1, handwriting=handwriting)

    paths = [save(tmp_path / str(digit) / "all.tif", DIGITS[digit == LABELS]) for digit in range(10)]
    expected = trained(DIGITS, LABELS).network.weights
    for data in ([tmp_path], [paths, range(10)], [paths, LABELS]):
        model = trained(*data)
        assert np.array_equal(model.network.weights, expected)
        held = model.held_out.data
        assert [name.rpartition(":")[0] for name in held.columns["file"]] == [
            str(paths[i]) for i in held.answers
        ]


def test_too_many_pixels_in_all_pages_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mlpcore.images.reading.pictures.MAX_FILE_PIXELS", 2000)
    with pytest.raises(ValueError, match=r"a\.gif: its pages have more than the limit"):
        read(save(tmp_path / "a.gif", PAGES))


def test_emnist_is_turned_upright_except_for_models_that_learned_it_transposed(tmp_path):
    stored = PAGES.transpose(0, 2, 1)
    path = tmp_path / "emnist-digits-test-images-idx3-ubyte"
    path.write_bytes(struct.pack(">4I", 0x803, *stored.shape) + stored.tobytes())
    assert np.array_equal(read(path), PAGES)
    description, arrays = ENCODING.to_state()
    del description["levels"], description["turns_emnist"]
    data = ImageEncoding.from_state(description, arrays).encode(path)
    assert np.array_equal(data.inputs, stored.reshape(10, -1)) and "train again" in data.notes[0]
    assert np.array_equal(read(path.rename(tmp_path / "mnist-images-idx3-ubyte")), stored)


def test_a_tga_file_that_begins_like_idx_is_a_picture(tmp_path):
    assert np.array_equal(read(save(tmp_path / "a.tga", PAGES[:1], compression="tga_rle")), PAGES[:1])


@pytest.mark.parametrize("name", ["a.heic", "a.jpg"])
def test_heic_is_refused_by_name_without_its_plug_in(tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(ValueError, match=f"{name}: HEIC needs a plug-in"):
        read(tmp_path)


def test_heic_is_read_with_its_plug_in(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    heif.from_pillow(Image.fromarray(PAGES[0])).save(tmp_path / "a.heic", quality=-1)
    assert np.array_equal(read(tmp_path / "a.heic"), PAGES[:1])


def test_whatever_is_skipped_is_named(tmp_path):
    for path in ("cats/a.png", "cats/.b.png", "cats/._a.png", "dogs/a.png", "loose.png"):
        save(tmp_path / path, PAGES[:1])
    (tmp_path / "birds").mkdir()
    for path in ("dogs/b.cr2", "dogs/Thumbs.db", ".DS_Store"):
        (tmp_path / path).touch()
    assert ENCODING.encode(tmp_path, labelled=True).notes == [
        f"Skipped 1 folder with no labelled picture: {tmp_path / 'birds'}",
        f"Skipped 2 pictures hidden or without a label: {tmp_path / 'cats/.b.png'}, {tmp_path / 'loose.png'}",
        f"Skipped 1 file not named as a picture: {tmp_path / 'dogs/b.cr2'}",
    ]
    for call in (load_images, lambda folder: fit(folder, epochs=1)):
        with pytest.warns(DataWarning) as caught:
            call(tmp_path)
        assert len(caught) == 3


def test_a_class_of_blanks_is_left_out_and_named():
    images = np.where((LABELS == 3)[:, None, None], 0, DIGITS)
    with pytest.warns(DataWarning) as caught:
        assert 3 not in fit(images, LABELS, handwriting=True, epochs=1).labels
    blanks, classes = (str(warning.message) for warning in caught)
    assert "10 blank images: image 30, image 31" in blanks and classes.endswith("only blank images: 3")


@pytest.mark.parametrize("names", [["01", "001", "1"], ["CO", "Co", "co"], [str(10**20), str(10**20 + 1)]])
def test_folders_that_look_alike_stay_apart(tmp_path, names):
    for digit, name in enumerate(names):
        save(tmp_path / name / "a.png", PAGES[digit : digit + 1])
    if len(list(tmp_path.iterdir())) < len(names):
        pytest.skip("this file system ignores case")
    model = fit(tmp_path, epochs=30)
    assert model.predict(PAGES[: len(names)]).tolist() == names
    assert model.evaluate(tmp_path)["accuracy"] == 1
    for name in names[:-1]:
        shutil.rmtree(tmp_path / name)
    assert model.evaluate(tmp_path)["accuracy"] == 1


def test_spellings_that_merge_are_named():
    with pytest.warns(DataWarning, match="Read the label 'YES' as 'yes'"):
        assert fit(PAGES[:4], ["yes", "YES", "yes", "no"], epochs=1).labels == ("no", "yes")


@pytest.mark.parametrize("labels", [[2**53, 2**53 + 1], [-1, 2**63, 2**63 + 1], [1, "one"], [False, True]])
def test_labels_in_a_list_keep_their_type_and_value(labels):
    images = PAGES[: len(labels)]
    answers = fit(images, labels, epochs=30).predict(images).tolist()
    assert list(map(repr, answers)) == list(map(repr, labels))


@pytest.mark.parametrize(("batch_size", "rate"), [(1, 0.00075), (64, 0.048), (4096, 0.096)])
def test_the_rate_of_sgd_follows_the_batch_size(batch_size, rate):
    network = fit(DIGITS, LABELS, momentum=0.9, batch_size=batch_size, epochs=1).network
    assert network.optimizer.learning_rate == pytest.approx(rate)


def test_the_share_is_held_out_even_of_small_classes():
    assert fit(DIGITS, np.arange(100) // 4, validation=0.1, epochs=1).held_out.metrics["rows"] == 10


def test_draw_comes_with_the_package_and_formats_come_without_pillow():
    script = "import sys, mlpcore.images.formats; print('PIL' in sys.modules, mlpcore.draw.serve.__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False serve\n"
