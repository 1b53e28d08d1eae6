"""Build HTML and SVG in which everything but another tag is escaped."""

from __future__ import annotations

from html import escape

from mlpcore.base.text import printable

_VOID = {"meta", "img"}


class Html(str):
    """Markup that is already safe."""


def tag(element: str, /, *children: object, **attributes: object) -> Html:
    """An element. In attribute names `_` stands for `-`, and a trailing one is dropped, as in `class_`."""
    pairs = (f' {name.rstrip("_").replace("_", "-")}="{_text(value)}"' for name, value in attributes.items())
    opening = f"<{element}{''.join(pairs)}>"
    return Html(opening if element in _VOID else f"{opening}{''.join(map(_text, children))}</{element}>")


def _text(value: object) -> str:
    if isinstance(value, Html):
        return value
    return escape(printable(value))
