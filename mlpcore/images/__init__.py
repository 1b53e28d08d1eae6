"""Images as arrays: readers, the handwriting normaliser and distortions. Nothing here knows of networks."""

from mlpcore.images.reading.loading import load_bitmap, load_digits, load_images

__all__ = ["load_bitmap", "load_digits", "load_images"]
