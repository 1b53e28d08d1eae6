"""The drawing pad: a page on loopback that shows a model's scores as you draw."""

from mlpcore.draw.server import DrawingServer, serve

__all__ = ["DrawingServer", "serve"]
