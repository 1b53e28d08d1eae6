"""Decodes pictures to grey, whatever their format, palette, transparency, rotation or number of pages."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from mlpcore.images.formats import FORMATS
from mlpcore.images.reading.levels import Levels, to_bytes

MAX_PIXELS = 120_000_000  # above a phone's 108-megapixel mode
MAX_FILE_PIXELS = 2**30  # of all pages: a few bytes of GIF can repeat a huge frame
_OPTIONAL = ("AVIF", "HEIF")  # not in every Pillow
_BUILT_IN = tuple(name for name in FORMATS if name not in _OPTIONAL)
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_ORIENTATION_KEYS = frozenset(("exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"))
_SUBFILE_TYPE, _BITS_PER_SAMPLE, _PHOTOMETRIC, _SAMPLE_FORMAT = 254, 258, 262, 339  # TIFF tags
_THUMBNAIL_OR_MASK, _WHITE_IS_ZERO, _SIGNED = 0b101, 0, (2,)

File = str | os.PathLike[str] | IO[bytes]


class RawPicture(NamedTuple):
    """A picture whose scale its container leaves open: a deep file, or an array."""

    values: np.ndarray  # (height, width), or with up to 4 channels last
    from_file: bool = False
    white_is_zero: bool = False
    transparent: int | None = None  # the value that stands for it

    def stack(self, levels: Levels | None) -> np.ndarray:
        """The values as a stack of one. With no scale to say otherwise, a file's negatives are black."""
        clips = levels is None and self.from_file and self.values.dtype.kind == "i"
        return (self.values.clip(0) if clips else self.values)[None]

    def finish(self, pixels: np.ndarray) -> np.ndarray:
        """Give the 8-bit picture, from the values brought to uint8."""
        if pixels.ndim == 3:
            return from_channels(pixels)
        grey = ~pixels if self.white_is_zero else pixels
        if self.transparent is None:
            return grey
        return np.dstack([grey, np.where(self.values == self.transparent, 0, 255).astype(np.uint8)])


# An 8-bit picture is an array: (height, width) grey, or (height, width, 2) grey and opacity.
Picture = np.ndarray | RawPicture


def read_picture(source: File, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Give a file's first picture in 8 bits, judging its depth by itself."""
    picture = next(read_pages(source, max_pixels))
    if isinstance(picture, RawPicture):
        return picture.finish(to_bytes(picture.stack(None), None)[0][0])
    return picture


def read_pages(source: File, max_pixels: int = MAX_PIXELS) -> Generator[Picture]:
    """Give each page or frame of a file, upright."""
    return _visit_pages(source, max_pixels, _decode)


def count_pages(source: File) -> int:
    return sum(_visit_pages(source, MAX_PIXELS, lambda _: 1))


def _visit_pages[T](source: File, max_pixels: int, visit: Callable[[ImageFile.ImageFile], T]) -> Generator[T]:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
    with _opened(source) as file:
        try:
            image, total = _identify(file), 0
            for _ in _seek_pages(image):
                total += (pixels := image.width * image.height)
                if pixels > max_pixels:
                    size = f"{image.width} x {image.height}"
                    raise ValueError(f"it has {size} pixels; the limit is {max_pixels:,}")
                if total > MAX_FILE_PIXELS:
                    raise ValueError(f"its pages have more than the limit of {MAX_FILE_PIXELS:,} pixels")
                yield visit(image)
        except UnidentifiedImageError:
            raise ValueError(f"{name} is not a PNG, JPEG, BMP, GIF, TIFF, WebP or Netpbm picture") from None
        except Exception as error:  # Pillow's decoders raise a dozen kinds on damaged files
            raise ValueError(f"cannot read {name}: {error or type(error).__name__}") from error


def _opened(source: File) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        return open(source, "rb", buffering=io.DEFAULT_BUFFER_SIZE)
    return nullcontext(source)


def _identify(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        return Image.open(file, formats=_BUILT_IN)
    except UnidentifiedImageError:
        file.seek(0)
    start = file.read(12)
    is_heic = start[4:8] == b"ftyp" and start[8:] in _HEIC_BRANDS
    if is_heic and "HEIF" not in Image.OPEN:
        if not find_spec("pillow_heif"):
            raise ValueError("HEIC needs a plug-in: pip install pillow-heif, or save it as JPEG")
        import_module("pillow_heif").register_heif_opener()
    return Image.open(file, formats=[name for name in _OPTIONAL if name in Image.OPEN])


def _seek_pages(image: Image.Image) -> Iterator[int]:
    """Move the image to each page in turn. A TIFF's thumbnails and a JPEG's previews are no pages."""
    n_frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if n_frames == 1:
        yield 0
        return
    found = False
    for frame in range(n_frames):
        image.seek(frame)
        if not _tiff_tags(image).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            found = True
            yield frame
    if not found:
        image.seek(0)
        yield 0


def _tiff_tags(image: Image.Image) -> Mapping[int, Any]:
    return getattr(image, "tag_v2", {})


def _decode(image: ImageFile.ImageFile) -> Picture:
    if image.format == "PNG" and "transparency" in image.info and image.tell() == 0:
        _scale_transparency(image)
    image.load()
    return from_pillow(image)


def _scale_transparency(image: ImageFile.ImageFile) -> None:
    """Pillow scales a colour PNG's 16-bit pixels to 8 bits, but not its transparent colour."""
    if str(image.tile[0][3]) == "RGB;16B":
        image.info["transparency"] = tuple(channel >> 8 for channel in image.info["transparency"])


def from_pillow(image: Image.Image) -> Picture:
    """Give the frame that a Pillow image is at, as `read_pages` would."""
    tiff_tags = _tiff_tags(image)
    if not _ORIENTATION_KEYS.isdisjoint(image.info):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged tags that we have no use for
            image = ImageOps.exif_transpose(image) or image
    return _deep(image, tiff_tags) if image.mode[0] in "IF" else _grey(image)


def from_channels(pixels: np.ndarray) -> np.ndarray:
    """Give the 8-bit picture in a uint8 array of (height, width, channels)."""
    return _grey(Image.fromarray(pixels))


def _grey(image: Image.Image) -> np.ndarray:
    if image.mode == "LAB":
        image = image.getchannel("L")
    if image.has_transparency_data:
        picture = np.asarray((image if image.mode == "La" else image.convert("RGBA")).convert("LA"))
        return picture if picture[..., 1].min() < 255 else np.ascontiguousarray(picture[..., 0])
    if image.mode != "L":
        image = image.convert("L")
    return np.ndarray((image.height, image.width), np.uint8, image.tobytes())


def _deep(image: Image.Image, tiff_tags: Mapping[int, Any]) -> RawPicture:
    """Keep the values: Pillow's own conversion clips deep grey at 255 in place of scaling it."""
    values, bits = np.asarray(image), tiff_tags.get(_BITS_PER_SAMPLE)
    if bits == (32,) and image.mode != "F" and tiff_tags.get(_SAMPLE_FORMAT) != _SIGNED:
        values = values.view(np.uint32)
    elif bits == (12,):  # the file states its white, as Netpbm does, which Pillow scales to 16 bits too
        values = values << 4
    white_is_zero = tiff_tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    return RawPicture(values, True, white_is_zero, image.info.get("transparency"))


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
