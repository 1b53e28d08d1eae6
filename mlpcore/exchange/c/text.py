"""Spell names, comments, strings and numbers in C99, so that a user's text stays text."""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator

import numpy as np

from mlpcore.base.text import printable

TYPES = {
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
    np.dtype(np.int32): "int32_t",
    np.dtype(np.int16): "int16_t",
    np.dtype(np.int8): "int8_t",
    np.dtype(bool): "uint8_t",
}

_LINE = 110
_LONGEST_LITERAL = 1000  # bytes: at four characters each, they keep to C99's 4,095 for a line and a string
_OPENS_OR_ENDS = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)")  # a comment, or a trigraph
_PLAIN_BYTES = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\?')
#: How a finite number is written in an array, and how many go in a line.
_FORMS = {"float32": (" %#.9gf,", 6), "float64": (" %r,", 4), "integer": (" %d,", 16)}


def identifier(name: str) -> str:
    """A prefix that C and C++ accept and do not reserve. A letter outside ASCII is spelt as its code."""
    letters = (own for own in unicodedata.normalize("NFKD", name) if not unicodedata.combining(own))
    spelt = "".join(own if own.isascii() or not own.isalnum() else f"u{ord(own):x}" for own in letters)
    words = re.findall(r"[A-Za-z0-9]+", spelt)
    return "_".join(words if words and words[0][0].isalpha() else ["model", *words])


def comment(text: str) -> str:
    """A block comment with these lines, wrapped."""
    lines = []
    for line in text.split("\n"):
        safe = _OPENS_OR_ENDS.sub(r"\\", printable(line))
        indent = " " * (len(safe) - len(safe.lstrip(" ")) + 4 * safe.startswith(" "))
        is_short = len(safe) <= _LINE
        lines += [safe] if is_short else textwrap.wrap(safe, _LINE, subsequent_indent=indent[: _LINE // 2])
    # A backslash at the end of a line would join the next line to it.
    lines = [re.sub(r"\\$", r"\\x5c", f" * {line}".rstrip()) for line in lines]
    return "\n".join(["/*", *lines, " */"])


def string(text: str) -> tuple[str, int]:
    """What initialises a char array with this text in UTF-8, and the array's size."""
    data = text.encode(errors="backslashreplace")
    if len(data) > _LONGEST_LITERAL:
        characters = [f"'\\{byte:o}'" for byte in data + b"\0"]
        return "{\n" + "\n".join(textwrap.wrap(", ".join(characters), _LINE)) + "}", len(data) + 1
    spelt = "".join(chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in data)
    return f'"{spelt}"', len(data) + 1


def number(value: np.number) -> str:
    """A literal of the value's own type, which reads back exactly."""
    if value.dtype.kind != "f":
        return str(int(value))
    if not math.isfinite(value):
        special = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return special if value.dtype == np.float32 else f"(double){special}"
    if value.dtype == np.float64:
        return repr(float(value))
    return f"{float(np.format_float_scientific(np.float32(value)))!r}f"


def array(name: str, numbers: np.ndarray) -> Iterator[str]:
    """The definition of a constant array, in pieces."""
    flat = numbers.ravel()
    yield f"static const {TYPES[flat.dtype]} {name}[{flat.size}] = {{\n"
    # Weights come in millions, and `%` formats them many times faster than `number` does.
    form, in_a_line = _FORMS[flat.dtype.name if flat.dtype.kind == "f" else "integer"]
    is_finite = np.isfinite(flat).all()
    for start in range(0, flat.size, in_a_line):
        line = flat[start : start + in_a_line]
        if is_finite:
            yield "   " + form * len(line) % tuple(line.tolist()) + "\n"
        else:
            yield f"    {', '.join(map(number, line))},\n"
    yield "};\n"
