"""Labelled sets: goals.txt, class folders, IDX and the bundled digits."""

import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
from fuzz_readers import fuzz
from PIL import Image

from mlpcore.images import load_digits, load_images
from mlpcore.images.reading.folders import find_pictures


def dot(position, side=6):
    ink = np.zeros((side, side), np.uint8)
    ink[1 + position // 4, 1 + position % 4] = 255
    return ink


def save(path, ink):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(~ink).save(path)


def write_idx(path, shape, body, compress=False):
    data = struct.pack(f">{len(shape) + 1}I", 0x800 + len(shape), *shape) + body
    path.write_bytes(gzip.compress(data) if compress else data)
    return path


@pytest.fixture
def folder(tmp_path):
    for index in range(12):
        save(tmp_path / f"img{index}.bmp", dot(index))
    (tmp_path / "goals.txt").write_text("\n".join(map(str, range(12))))
    return tmp_path


@pytest.mark.parametrize(
    ("start", "between", "end"),
    [("", "\n", ""), ("\ufeff", " \r\n", "\r\n"), ("\n", "\n\n", "\n \n"), ("", "\r", "")],
)
def test_goals_follow_the_files_in_number_order(folder, start, between, end):
    (folder / "goals.txt").write_bytes((start + between.join(map(str, range(12))) + end).encode())
    for stray in (".DS_Store", "._img0.bmp", "Thumbs.db"):
        (folder / stray).write_bytes(b"\0\1")
    images, labels = load_images(folder)
    assert labels.tolist() == list(range(12))
    assert np.array_equal(images, [dot(index) for index in range(12)])
    assert np.array_equal(load_images(folder, binary=True)[0], images // 255)
    assert np.array_equal(load_images(folder, ink="light")[0], ~images)


def test_letter_case_of_names_does_not_matter(folder):
    (folder / "goals.txt").rename(folder / "GOALS.TXT")
    (folder / "img3.bmp").rename(folder / "IMG03.BMP")
    assert np.array_equal(load_images(folder)[0][3], dot(3))


def test_a_numbered_copy_comes_after_its_original(tmp_path):
    for index, name in enumerate(["a.png", "a (2).png", "a (10).png"]):
        save(tmp_path / name, dot(index))
    (tmp_path / "goals.txt").write_text("0\n1\n2")
    assert np.array_equal(load_images(tmp_path)[0], [dot(0), dot(1), dot(2)])


@pytest.mark.parametrize("separator", [" ", ",", "\t", " : ", "; "])
def test_goals_may_name_their_images(folder, separator):
    lines = [f"img{index}.bmp{separator}{index}" for index in reversed(range(12))]
    (folder / "goals.txt").write_text("\n".join(lines))
    assert load_images(folder)[1].tolist() == list(range(12))
    (folder / "img3.bmp").rename(folder / "other.bmp")
    with pytest.raises(ValueError, match=r"not 'other\.bmp'"):
        load_images(folder)


def test_numbered_goals_are_not_taken_for_twelve_classes(folder):
    (folder / "goals.txt").write_text("\n".join(f"{index},{index % 2}" for index in range(12)))
    with pytest.raises(ValueError, match="label alone"):
        load_images(folder)


def test_a_folder_around_the_set_is_no_class(tmp_path):
    save(tmp_path / "one" / "set" / "a.png", dot(0))
    (tmp_path / "one" / "set" / "goals.txt").write_text("7")
    for name in ("cats", "dogs"):
        save(tmp_path / "two" / "set" / name / "a.png", dot(0))
    assert load_images(tmp_path / "one")[1].tolist() == [7]
    assert load_images(tmp_path / "two")[1].tolist() == ["cats", "dogs"]
    save(tmp_path / "one" / "more" / "a.png", dot(0))
    with pytest.raises(ValueError, match=r"goals\.txt labels its own folder"):
        load_images(tmp_path / "one")


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs a privilege there")
def test_pictures_at_any_depth_are_found_once(tmp_path):
    for path in ("cats/a.png", "cats/2020/may/3/b.png", "dogs/c.png"):
        save(tmp_path / path, dot(0))
    (tmp_path / "cats" / "up").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="Skipped 1 folder.*up"):
        assert load_images(tmp_path)[1].tolist() == ["cats", "cats", "dogs"]
    assert len(find_pictures(tmp_path)) == 3


def test_mismatches_name_the_file(folder):
    save(folder / "img5.bmp", dot(0, side=7))
    with pytest.raises(ValueError, match=r"img5\.bmp is 7x7, but .*img0\.bmp is 6x6"):
        load_images(folder)
    assert load_images(folder, size=6)[0].shape == (12, 6, 6)
    (folder / "img5.bmp").unlink()
    with pytest.raises(ValueError, match=r"goals\.txt has 12 labels for 11 images"):
        load_images(folder)


def test_polarity_is_decided_once_for_the_set(folder):
    save(folder / "img0.bmp", ~dot(0))
    assert np.array_equal(load_images(folder)[0][:2], [~dot(0), dot(1)])


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["2", "10"], [2, 10]),
        (["007", "Cat"], ["007", "Cat"]),
        (["a", "e\u0301"], ["a", "\u00e9"]),
        (["test tube", "train"], ["test tube", "train"]),
    ],
)
def test_class_folders_give_their_names(tmp_path, names, labels):
    for index, name in enumerate([*names, ".ipynb_checkpoints", "__MACOSX"]):
        save(tmp_path / name / "a.png", dot(index))
    images, found = load_images(tmp_path)
    assert found.tolist() == labels
    assert np.array_equal(images, [dot(0), dot(1)])


def test_character_folders_may_be_grouped(tmp_path):
    for path in ("ann/0", "ann/1", "ann/2", "bo/1"):
        save(tmp_path / path / "a.png", dot(0))
    assert load_images(tmp_path)[1].tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/0", "train/1", "train/2", "test/0"], "split into"),
        (["train", "test"], "split into"),
        (["cats/may", "cats/june", "dogs/july"], "unclear which name"),
        (["."], "no labels"),
        ([], "no pictures"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, paths, message):
    for path in paths:
        save(tmp_path / path / "a.png", dot(0))
    with pytest.raises(ValueError, match=message):
        load_images(tmp_path)


@pytest.mark.parametrize("compress", [False, True])
def test_idx_is_light_ink(tmp_path, compress):
    expected = np.arange(200, 224, dtype=np.uint8).reshape(2, 3, 4)
    path = write_idx(tmp_path / "a-images.idx3-ubyte", expected.shape, expected.tobytes(), compress)
    with pytest.raises(ValueError, match="no labels file"):
        load_images(path)
    labels_path = write_idx(tmp_path / "a-labels-idx1-ubyte.gz", (2,), b"\7\3", True)
    images, labels = load_images(path)
    assert np.array_equal(images, expected)
    assert labels.tolist() == [7, 3]
    with pytest.raises(ValueError, match="name the images file"):
        load_images(labels_path)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_headers_that_claim_gigabytes_are_refused_under_a_memory_cap(tmp_path):
    for index, shape in enumerate([(2**32 - 1,) * 3, (10**7, 28, 28), (2**10,) * 3, (2**19, 28, 28)]):
        write_idx(tmp_path / f"{index}-images-idx3-ubyte", shape, bytes(100), compress=index % 2)
    script = """
import pathlib, resource, sys
from mlpcore.images import load_images
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()  # a gigabyte without the GIL
resource.setrlimit(resource.RLIMIT_AS, (taken + 2**29,) * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        load_images(path)
    except ValueError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert result.stdout.count("the header claims") == 4, result.stderr


@pytest.mark.parametrize("reader", ["idx", "goals"])
def test_damaged_files_are_read_rightly_or_refused(tmp_path, reader):
    read, refused = fuzz(reader, tmp_path, range(500))
    assert read > 50 and refused > 50


def test_bundled_digits_are_the_first_of_mnist(shared_data):
    images, labels = load_digits()
    mnist, answers = load_images(shared_data / "mnist" / "train-images-idx3-ubyte.gz")
    for digit in range(10):
        assert np.array_equal(images[labels == digit], mnist[answers == digit][:500])
