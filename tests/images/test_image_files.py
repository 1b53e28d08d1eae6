"""One picture gives the same bits however it was saved."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, features

from mlpcore.images import load_bitmap
from mlpcore.images.reading.pictures import read_picture

BITS = np.array(
    [[1, 1, 1, 1, 0], [1, 0, 0, 0, 0], [1, 1, 1, 0, 0], [1, 0, 0, 0, 0]] + [[0] * 5] * 3, np.uint8
)
GREY = Image.fromarray(np.where(BITS, 40, 220).astype(np.uint8))


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("bmp", mode) for mode in ("1", "L", "P", "RGB")]
    + [("png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [
        ("gif", "L"),
        ("tif", "CMYK"),
        ("tif", "F"),
        ("tif", "I"),
        ("pbm", "1"),
        ("jpg", "RGB"),
        ("webp", "RGB"),
    ],
)
def test_format_and_mode_do_not_matter(tmp_path, suffix, mode):
    GREY.convert(mode, dither=Image.Dither.NONE).save(tmp_path / f"a.{suffix}")
    bitmap = load_bitmap(tmp_path / f"a.{suffix}")
    assert bitmap.dtype == np.uint8
    assert bitmap.tolist() == BITS.tolist()


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    deep = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
    (deep.convert("I") if suffix == "pgm" else deep).save(tmp_path / f"a.{suffix}")
    assert np.array_equal(read_picture(tmp_path / f"a.{suffix}"), GREY)


@pytest.mark.parametrize("suffix", ["bmp", "png", "gif"])
def test_palette_order_does_not_matter(tmp_path, suffix):
    image = Image.frombytes("P", GREY.size, BITS.tobytes())
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(load_bitmap(tmp_path / f"a.{suffix}"), BITS)


@pytest.mark.parametrize(
    ("colour", "ink"), [("black", "dark"), ("white", "light"), ("black", "auto"), ("white", "auto")]
)
def test_what_is_transparent_is_paper(tmp_path, colour, ink):
    image = Image.new("RGBA", GREY.size, colour)
    image.putalpha(Image.fromarray(BITS * 255))
    image.save(tmp_path / "a.png")
    assert np.array_equal(load_bitmap(tmp_path / "a.png", ink=ink), BITS)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(np.asarray(GREY), turns)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.array_equal(load_bitmap(tmp_path / f"a.{suffix}"), BITS)


def test_size_is_width_then_height(tmp_path):
    GREY.resize((50, 70), Image.Resampling.NEAREST).save(tmp_path / "a.png")
    assert np.array_equal(load_bitmap(tmp_path / "a.png", size=(5, 7)), BITS)
    assert load_bitmap(tmp_path / "a.png", size=8).shape == (8, 8)


@pytest.mark.parametrize("options", [{"size": 0}, {"size": (1, 2, 3)}, {"size": 2.5}, {"ink": "blue"}])
def test_bad_options_are_named(tmp_path, options):
    GREY.save(tmp_path / "a.png")
    with pytest.raises(ValueError, match=next(iter(options))):
        load_bitmap(tmp_path / "a.png", **options)


@pytest.mark.parametrize("length", [0, 10, 45])
def test_a_cut_file_is_named(tmp_path, length):
    path = tmp_path / "cut.png"
    GREY.save(path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"cut\.png"):
        load_bitmap(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(ValueError, match="limit"):
        load_bitmap(tmp_path / "huge.pgm")


def test_bmpsuite_matches_its_references(shared_data):
    suite = shared_data / "image-formats" / "bmpsuite"
    references = sorted((suite / "html").glob("*.png"), key=lambda path: -len(path.stem))
    paths = [path for path in (suite / "g").glob("*.bmp") if path.stem not in ("pal8nonsquare", "rgb32bf")]
    assert len(paths) == 21
    for path in paths:
        stem = path.stem.replace("rgb32", "rgb24")
        expected = read_picture(next(known for known in references if stem.startswith(known.stem)))
        assert abs(read_picture(path).astype(int) - expected).max() <= 1, path.name


@pytest.mark.parametrize("depth", [2, 4])
def test_each_shallow_grey_can_be_the_transparent_one(tmp_path, depth):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    levels = range(2**depth)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, len(levels), depth, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(b"".join(bytes([0, level << 8 - depth]) for level in levels)))
    for level in levels:
        chunks = header + chunk(b"tRNS", struct.pack(">H", level)) + rows + chunk(b"IEND", b"")
        (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
        assert np.flatnonzero(read_picture(tmp_path / "a.png")[..., 1] == 0).tolist() == [level]


def test_pngsuite_agrees_across_interlacing_and_transparency(shared_data):
    suite = shared_data / "image-formats" / "pngsuite"
    for path in suite.glob("basi*.png"):
        assert np.array_equal(load_bitmap(path), load_bitmap(str(path).replace("basi", "basn"))), path.name
    for path in suite.glob("tb*.png"):
        for ink in ("dark", "light"):
            expected = load_bitmap(suite / "tbrn2c08.png", ink=ink)
            assert np.mean(load_bitmap(path, ink=ink) != expected) < 0.02, path.name


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.asarray(GREY).astype(np.uint16), {}),
        (np.asarray(GREY).astype(np.int32) << 23, {}),
        (~(np.asarray(GREY).astype(np.uint16) * 257), {"tiffinfo": {262: 0}}),  # 0 is white
    ],
)
def test_a_deep_tiff_gives_the_same_grey(tmp_path, values, options):
    Image.fromarray(values).save(tmp_path / "a.tif", **options)
    assert np.array_equal(read_picture(tmp_path / "a.tif"), GREY)


def test_a_lab_picture_gives_its_lightness(tmp_path):
    Image.merge("LAB", [GREY, *[Image.new("L", GREY.size, 128)] * 2]).save(tmp_path / "a.tif")
    assert np.array_equal(read_picture(tmp_path / "a.tif"), GREY)


@pytest.mark.skipif("avif" not in features.get_supported_modules(), reason="this Pillow has no AVIF")
def test_avif_is_read(tmp_path):
    GREY.save(tmp_path / "a.avif")
    assert np.array_equal(load_bitmap(tmp_path / "a.avif"), BITS)
