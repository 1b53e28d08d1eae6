"""Images as arrays: readers, pages, the handwriting normaliser and distortions. None knows of networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlpcore.images.reading.loading import load_bitmap, load_digits, load_images

__all__ = ["load_bitmap", "load_digits", "load_images"]


def __getattr__(name: str) -> Any:
    # On first use, so that importing `formats` does not load Pillow.
    if name not in __all__:
        raise AttributeError(f"module 'mlpcore.images' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.reading.loading"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
