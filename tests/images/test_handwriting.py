"""The normaliser and the distortions, without a network."""

from dataclasses import asdict, replace

import captures
import numpy as np
import pytest
from PIL import Image, ImageDraw

from mlpcore.images import load_digits
from mlpcore.images.distortion import Distortion
from mlpcore.images.encoding import ImageEncoding
from mlpcore.images.handwriting.normalising import VERSION
from mlpcore.images.handwriting.pen import look_like_digits

DIGITS, LABELS = (array[::10] for array in load_digits())
NOTHING = Distortion(0, 0, 0, 0, 0, 0)


def normalised(images, threads=1):
    return ImageEncoding.for_handwriting().encode(images, threads=threads).inputs.reshape(-1, 28, 28)


def likeness(first, second):
    a, b = (images.reshape(len(images), -1).astype(float) for images in (first, second))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1)


@pytest.mark.parametrize("capture", captures.LOSSLESS + captures.HARSH)
def test_a_digit_looks_the_same_however_it_was_captured(capture):
    rng, digits = np.random.default_rng(0), DIGITS[::25]
    alike = likeness(normalised([capture(digit, rng) for digit in digits]), normalised(digits)) > 0.85
    assert alike.mean() >= (1 if capture in captures.LOSSLESS else 0.85)


def test_negatives_lists_and_threads_give_the_very_same_pixels():
    expected = normalised(DIGITS)
    assert np.array_equal(normalised(~DIGITS), expected)
    assert np.array_equal(normalised(list(DIGITS)), expected)
    assert np.array_equal(normalised(DIGITS, threads=3), expected)


def test_saved_models_still_get_the_pixels_they_were_trained_on():
    images = normalised(DIGITS[::50]).astype(int)
    upper_left = [9455, 7694, 9453, 7212, 4757, 8038, 9985, 9663, 9768, 8541]
    assert VERSION == 1
    assert images[:, :14, :14].sum(axis=(1, 2)) == pytest.approx(upper_left, rel=0.005)


def test_the_mass_is_centred():
    images = normalised(np.roll(DIGITS, 3, axis=2)).astype(float)
    for axis in (1, 2):
        centres = images.sum(axis=axis) @ np.arange(28) / images.sum(axis=(1, 2))
        assert np.quantile(abs(centres - 13.5), 0.99) < 0.3


def test_pens_of_any_width_leave_as_much_ink():
    rings = [Image.new("L", (300, 300), 255) for _ in range(4)]
    for ring, width in zip(rings, (1, 6, 20, 40), strict=True):
        ImageDraw.Draw(ring).ellipse((70, 30, 230, 270), outline=0, width=width)
    ink = normalised(rings).sum(axis=(1, 2))
    assert ink.max() < 1.5 * ink.min()


def test_sizes_from_a_tiny_bitmap_to_a_photo():
    tiny = np.zeros((8, 8), np.uint8)
    tiny[0, 1:7] = tiny[np.arange(1, 8), [6, 5, 5, 4, 4, 3, 3]] = 1
    photo = Image.linear_gradient("L").point(lambda level: 130 + level // 3).resize((4000, 3000))
    ImageDraw.Draw(photo).line([(900, 800), (1100, 800), (980, 1080)], fill=50, width=6)
    images = normalised([tiny, photo])
    assert likeness(images[:1], images[1:]) > 0.75


def test_paper_without_writing_is_blank():
    rng = np.random.default_rng(0)
    empty = np.zeros((28, 28), np.uint8)
    pages = [empty, ~empty, np.zeros((1, 1)), Image.new("RGBA", (50, 50)), Image.linear_gradient("L")]
    pages += [
        np.clip(rng.normal(180, spread, (side, side)), 0, 255) for spread in (3, 10) for side in (28, 300)
    ]
    assert np.flatnonzero(normalised(pages).any(axis=(1, 2))).tolist() == []
    for capture in (captures.uneven_light, captures.specks, captures.shadow, captures.ruled):
        assert normalised([capture(empty, rng) for _ in range(20)]).any(axis=(1, 2)).mean() <= 0.15


def test_any_shape_and_content_is_safe():
    rng = np.random.default_rng(0)
    sides = [1, 2, 3, 7, 28, 49, 113, 401]
    images = [
        np.uint8(rng.random((height, width)) < density) * 255
        for height in sides
        for width in sides
        for density in (0.02, 0.5)
    ]
    assert normalised(images).shape == (128, 28, 28)


def test_other_characters_are_not_taken_for_digits():
    rows = normalised(DIGITS).reshape(len(DIGITS), -1)
    assert look_like_digits(rows[1::2], LABELS[1::2])
    assert not look_like_digits(rows[:, ::-1], LABELS)


def test_a_distortion_depends_only_on_row_index_and_seed():
    indices = np.random.default_rng(0).integers(len(DIGITS), size=1500)
    expected = Distortion()(DIGITS, indices, 7, 1)
    assert np.array_equal(Distortion()(DIGITS, indices, 7, 3), expected)
    assert np.array_equal(Distortion()(DIGITS, indices[::-2], 7, 1), expected[::-2])
    assert (Distortion()(DIGITS, indices, 8, 1) != expected).any(axis=1).all()


@pytest.mark.parametrize("kind", asdict(NOTHING))
def test_each_distortion_changes_a_digit_but_keeps_its_look(kind):
    indices = np.arange(len(DIGITS))
    plain = NOTHING(DIGITS, indices, 0)
    distorted = replace(NOTHING, **{kind: getattr(Distortion(), kind)})(DIGITS, indices, 0)
    assert likeness(plain, DIGITS).min() > 0.99
    assert 0.7 < likeness(distorted, plain).mean() < 0.999


@pytest.mark.parametrize(
    ("rows", "index"), [(DIGITS, -1), (DIGITS, 500), (DIGITS[:, 1:], 0), (DIGITS / 255, 0)]
)
def test_distortion_refuses_what_it_cannot_read(rows, index):
    with pytest.raises(ValueError, match=r"no row|distortion needs"):
        Distortion()(rows, np.array([index]), 0)
