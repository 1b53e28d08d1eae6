"""Turns one picture into 8-bit grey, whatever its format, depth, palette, transparency or rotation."""

from __future__ import annotations

import io
import os
import warnings
from typing import IO, Any

import numpy as np
import PIL
from PIL import Image, ImageOps, UnidentifiedImageError, features

from mlpcore.images.formats import FORMATS

MAX_PIXELS = 120_000_000  # above a phone's 108-megapixel mode
UNIT_RANGE = (-0.4, 1.5)  # what resampling can make of an image that ran from 0 to 1
_FORMATS = tuple(
    name for name in FORMATS if name != "HEIF" and (name != "AVIF" or "avif" in features.modules)
)
_ORIENTATION_KEYS = frozenset(("exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"))
# Pillow scales a PNG's pixels to 8 bits but leaves its transparent colour at the file's depth.
_TRANSPARENCY_SCALES = {"L;2": 85, "L;4": 17, "RGB;16B": 1 / 256}
_BITS_PER_SAMPLE, _PHOTOMETRIC, _SAMPLE_FORMAT = 258, 262, 339  # TIFF tags
_WHITE_IS_ZERO, _SIGNED = 0, (2,)
_BMP_RLE4 = 2
READS_RLE4 = int(PIL.__version__.partition(".")[0]) >= 13  # earlier ones garble runs of odd length


def read_picture(source: str | os.PathLike[str] | IO[bytes], max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Give a file's picture, upright: (height, width) grey, or (height, width, 2) grey and opacity."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb", buffering=io.DEFAULT_BUFFER_SIZE) as file:
            return _decode(file, os.fspath(source), max_pixels)
    return _decode(source, "the image", max_pixels)


def _decode(file: IO[bytes], name: str, max_pixels: int) -> np.ndarray:
    try:
        image = Image.open(file, formats=_FORMATS)
        if image.width * image.height > max_pixels:
            raise ValueError(f"it has {image.width} x {image.height} pixels; the limit is {max_pixels:,}")
        if image.format == "PNG" and "transparency" in image.info:
            _scale_transparency(image)
        if not READS_RLE4 and image.info.get("compression") == _BMP_RLE4:
            raise ValueError(
                "a compressed 16-colour BMP needs Pillow 13 or later: upgrade, or save it as PNG"
            )
        image.load()
        return from_pillow(image)
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not a PNG, JPEG, BMP, GIF, TIFF, WebP or Netpbm picture") from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds on damaged files
        raise ValueError(f"cannot read {name}: {error or type(error).__name__}") from error


def _scale_transparency(image: Any) -> None:
    if scale := _TRANSPARENCY_SCALES.get(image.tile[0][3]):
        colour = (np.array(image.info["transparency"]) * scale).astype(int).tolist()
        image.info["transparency"] = tuple(colour) if image.mode == "RGB" else colour


def from_pillow(image: Image.Image) -> np.ndarray:
    """Give a Pillow image as `read_picture` would."""
    tiff_tags = getattr(image, "tag_v2", {})
    if not _ORIENTATION_KEYS.isdisjoint(image.info):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged tags that we have no use for
            image = ImageOps.exif_transpose(image) or image
    if image.mode[0] in "IF":
        return _from_deep(image, tiff_tags)
    if image.mode == "LAB":
        image = image.getchannel("L")
    if image.has_transparency_data:
        picture = np.asarray((image if image.mode == "La" else image.convert("RGBA")).convert("LA"))
        return picture if picture[..., 1].min() < 255 else np.ascontiguousarray(picture[..., 0])
    if image.mode != "L":
        image = image.convert("L")
    return np.ndarray((image.height, image.width), np.uint8, image.tobytes())


def _from_deep(image: Image.Image, tiff_tags: Any) -> np.ndarray:
    """Pillow's own conversion clips deep grey at 255 in place of scaling it."""
    values = np.asarray(image)
    if image.mode == "F":
        grey = to_bytes(values[None])[0]
    else:
        if tiff_tags.get(_BITS_PER_SAMPLE) == (32,) and tiff_tags.get(_SAMPLE_FORMAT) != _SIGNED:
            values = values.view(np.uint32)
        # A deep format often holds shallower values, which would all come out black.
        depths = (8, tiff_tags.get(_BITS_PER_SAMPLE, (16,))[0], 16, 32 - (values.dtype.kind == "i"))
        bits = min(depth for depth in depths if int(values.max()) < 2**depth)
        grey = np.clip(values >> (bits - 8), 0, 255).astype(np.uint8)
    if tiff_tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        grey = ~grey
    if "transparency" not in image.info:
        return grey
    return np.dstack([grey, np.where(values == image.info["transparency"], 0, 255).astype(np.uint8)])


def to_bytes(images: np.ndarray) -> np.ndarray:
    """Give a stack of images as uint8 from 0 to 255. Each may run from 0 to 1, or from 0 to 255."""
    if images.dtype.kind not in "buif" or images.size == 0:
        raise ValueError(f"images must hold numbers, not an array of {images.dtype} and shape {images.shape}")
    within = tuple(range(1, images.ndim))
    peaks = images.max(axis=within, keepdims=True)
    if images.dtype == np.uint16 and peaks.max() > 255:
        return (images >> 8).astype(np.uint8)
    if images.dtype == np.uint8 and not (peaks == 1).any():
        return np.ascontiguousarray(images)
    up_to_one = peaks <= UNIT_RANGE[1]
    floors = np.where(up_to_one, UNIT_RANGE[0], 0)
    if not ((images.min(axis=within, keepdims=True) >= floors).all() and peaks.max() <= 255):
        raise ValueError(f"pixels must run from 0 to 1 or 0 to 255, not from {images.min()} to {peaks.max()}")
    factors = np.where(up_to_one, np.float32(255), np.float32(1))
    result = np.empty(images.shape, np.uint8)
    for start in range(0, len(images), 1024):
        part = slice(start, start + 1024)
        result[part] = np.rint(images[part] * factors[part]).clip(0, 255)
    return result


def flatten(picture: np.ndarray, paper: int | None = None) -> np.ndarray:
    """Lay a transparent picture on paper of the given grey, or on the paper that suits it."""
    if picture.ndim == 2:
        return picture
    grey, opacity = (Image.fromarray(picture[..., channel]) for channel in (0, 1))
    sheet = Image.new("L", grey.size, _choose_paper(picture) if paper is None else paper)
    sheet.paste(grey, mask=opacity)
    return np.asarray(sheet)


def _choose_paper(picture: np.ndarray) -> int:
    grey, opacity = picture[..., 0], picture[..., 1]
    visible = grey[opacity > opacity.max() // 2]
    if visible.size == 0:
        return 255
    usual = int(np.median(visible))
    if np.ptp(visible) > 96 and np.mean(abs(visible.astype(np.int16) - usual) < 32) > 0.7:
        return usual  # a sheet with writing on it, and a clear surround
    return 0 if usual > 200 else 255  # all that shows is ink


def resize(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Stretch a grey picture to (width, height)."""
    height, width = grey.shape
    if (width, height) == size:
        return grey
    method = Image.Resampling.BOX if width >= size[0] and height >= size[1] else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(grey).resize(size, method))
