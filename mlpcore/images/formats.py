"""The one list of picture formats. It needs no Pillow, so that `fit` can tell images from a table cheaply."""

from __future__ import annotations

import os
import re

# Pillow's name for each format, and its files' endings. Raster formats only: Pillow hands EPS and the like
# to outside programs. HEIF needs a plug-in; without one a phone's photos are refused by name, not skipped.
FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "DIB": (".dib",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PCX": (".pcx",),
    "TGA": (".tga",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif"),
}
GOALS_NAME = "goals.txt"
_SUFFIXES = tuple(suffix for suffixes in FORMATS.values() for suffix in suffixes)
_IDX_NAME = re.compile(r"(ubyte|\.idx|idx3)(\.gz)?$")
_TABLE_NAME = re.compile(r"\.(csv|tsv|parquet|xlsx|zip)(\.gz)?$")


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def names_images(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as a picture, an IDX file or a goals.txt."""
    name = os.path.basename(path).lower()
    return is_picture_name(name) or name == GOALS_NAME or bool(_IDX_NAME.search(name))


def is_pixel_table(source: object) -> bool:
    """Whether a source of images is a table with a row for each: a DataFrame, or a file named as one."""
    if isinstance(source, str | os.PathLike):
        return bool(_TABLE_NAME.search(os.fspath(source).lower())) and not os.path.isdir(source)
    return hasattr(source, "columns") and len(getattr(source, "shape", ())) == 2
