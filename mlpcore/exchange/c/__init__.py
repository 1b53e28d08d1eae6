"""Write a model's steps as one C99 file and its header."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mlpcore import __version__
from mlpcore.base.files import FilePath, atomic_write, is_stream
from mlpcore.base.text import counted
from mlpcore.exchange.c import text
from mlpcore.exchange.c.functions import Definitions, Function
from mlpcore.exchange.interface import stated_threshold
from mlpcore.exchange.steps import Steps, describe, values, winner
from mlpcore.model.model import Model
from mlpcore.network.frozen import Frozen
from mlpcore.network.mlp import MLP

MOST_WEIGHTS = 20_000_000

_MARK = "/*\n * Written by mlpcore"
_INCLUDES = ("float", "math", "stdint")
_POINTER = 8  # bytes, at most
# Bounds on what GCC 12 and Clang 14 made for x86-64 and Cortex-M: the code for a line of a public function
# and for a kernel, and the stack beyond the arrays.
_BYTES_A_LINE, _BYTES_A_KERNEL, _FRAMES = 20, 320, 512

_C_PLUS_PLUS = ('#ifdef __cplusplus\nextern "C" {\n#endif\n', "#ifdef __cplusplus\n}\n#endif\n")
_RESTRICT = "#if defined(__cplusplus) || defined(_MSC_VER)\n#define restrict __restrict\n#endif\n"
_TABLE_CHECKS = """#if DBL_MANT_DIG < 53
#error "This model needs a 64-bit double."
#endif
#if (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "NaN marks a missing value. Compile this file without fast maths, or add -fno-finite-math-only."
#endif
"""


class _Public(NamedTuple):
    """A function that the header declares."""

    signature: str
    function: Function

    def definition(self) -> str:
        body = (f"    {line}".rstrip() for line in self.function.lines)
        return "\n".join([self.signature, "{", *body, "}\n"])


def write_c(model: Model | MLP | Frozen, path: FilePath) -> str:
    """Write `path` and the header beside it, and say what they take, give and need."""
    source, header = Path(path), Path(path).with_suffix(".h")
    if source.stem.lower() in _INCLUDES:
        raise ValueError(f"{header.name} would hide C's own header of that name: choose a new name")
    for own in (source, header):
        _check_replaceable(own)
    program = _Program(describe(model), text.identifier(source.stem))
    # Both are on the disk before either takes its place, so a full disk leaves the old pair as it was.
    with atomic_write(header) as header_file:
        header_file.write(program.header().encode())
        header_file.flush()
        if not is_stream(header):
            os.fsync(header_file.fileno())
        with atomic_write(source) as source_file:
            source_file.writelines(piece.encode() for piece in program.source())
    return program.interface


def _check_replaceable(path: Path) -> None:
    """An ending of .c or .h does not tell an older export from the user's own code."""
    if path.is_file() and not is_stream(path):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            if file.read(len(_MARK)) not in ("", _MARK):
                raise ValueError(f"{path} exists and was not written by mlpcore: choose a new name")


class _Program:
    """The text of both files. The source does not include the header, so it compiles under any file name."""

    def __init__(self, steps: Steps, name: str) -> None:
        _check_size(steps)
        self._steps, self._name, self._definitions = steps, name, Definitions()
        self._given = "columns" if steps.table else "inputs"
        labels = steps.classes.labels if steps.classes else None
        self._labels = [text.string(str(label)) for label in labels or ()]
        output = steps.output.astype(steps.input.dtype)
        real = text.TYPES[output.dtype]
        signature = f"void {name}_predict(const {real} *{self._given}, {real} *outputs)"
        function = Function(self._definitions, self._given, output, "outputs[{i}] = {x};")
        self._public = [_Public(signature, function)]
        if steps.classes:
            place = winner(values.Input(output.dtype, output.width), steps.classes)
            function = Function(self._definitions, "outputs", place, "return (int)({x});")
            signature = f"int {name}_label(const {real} *outputs)"
            self._public.append(_Public(signature, function))
        self.interface = "\n".join([*self._calls(), *self._needs()])

    def _calls(self) -> Iterator[str]:
        steps = self._steps
        real = text.TYPES[steps.input.dtype]
        yield self._public[0].signature
        yield f"  {self._given}: {counted(steps.input.width, real)}, {_indented(steps.takes)}"
        yield f"  outputs: {counted(steps.output.width, real)}, {_indented(steps.gives)}"
        if steps.classes:
            yield self._public[1].signature
            rule = stated_threshold(steps.classes)
            yield f"  gives the predicted label's place in {self._name}_labels.{rule}"

    def _needs(self) -> Iterator[str]:
        functions = [own.function for own in self._public]
        constants = self._definitions.n_bytes + sum(size + _POINTER for _, size in self._labels)
        code = _BYTES_A_LINE * sum(len(own.lines) for own in functions)
        code += _BYTES_A_KERNEL * len(self._definitions.kernels)
        stack = max(own.memory.n_bytes for own in functions) + _FRAMES
        yield f"Flash: {constants:,} bytes of constants, and at most {code:,} of code at -Os."
        yield f"RAM: at most {stack:,} bytes of stack at -Os, with no heap and no static variables."
        yield "  Neither counts libm or software floating point. -O2 and -O3 can take more of both."

    def _head(self) -> str:
        return text.comment(
            f"Written by mlpcore {__version__}. Exporting again replaces this file.\n"
            "It is C99, needs only libm, and may be called from many threads at once.\n\n"
            f"{self.interface}"
        )

    def _declarations(self) -> str:
        lines = [f"{own.signature};\n" for own in self._public]
        if self._labels:
            lines.append(
                f"extern const char *const {self._name}_labels[{len(self._labels)}]; /* in UTF-8 */\n"
            )
        return "".join(lines).join(_C_PLUS_PLUS)

    def header(self) -> str:
        steps, prefix = self._steps, self._name.upper()
        sizes = (
            f"#define {prefix}_N_{self._given.upper()} {steps.input.width}\n"
            f"#define {prefix}_N_OUTPUTS {steps.output.width}\n"
        )
        guard = f"MLPCORE_{self._name}_H"
        parts = [f"{self._head()}\n#ifndef {guard}\n#define {guard}\n", sizes, self._declarations()]
        if steps.table:
            from mlpcore.exchange.steps.columns import long_lists

            parts += (f"{text.comment(own)}\n" for own in long_lists(steps.table))
        return "\n".join([*parts, "#endif\n"])

    def source(self) -> Iterator[str]:
        includes = "".join(f"#include <{name}.h>\n" for name in _INCLUDES)
        checks = [_TABLE_CHECKS] if self._steps.table else []
        yield "\n".join([self._head(), includes, *checks, _RESTRICT, self._declarations(), ""])
        for name, numbers in self._definitions.arrays.items():
            yield from text.array(name, numbers)
        if self._labels:
            yield from (f"static const char text{i}[] = {own};\n" for i, (own, _) in enumerate(self._labels))
            names = "".join(f"    text{i},\n" for i in range(len(self._labels)))
            yield f"const char *const {self._name}_labels[{len(self._labels)}] = {{\n{names}}};\n"
        yield from (f"\n{source}" for source in self._definitions.sources())
        yield from (f"\n{own.definition()}" for own in self._public)


def _indented(lines: str) -> str:
    """All but the first."""
    return lines.replace("\n", "\n  ")


def _check_size(steps: Steps) -> None:
    layers = [value for value in values.in_order(steps.output) if isinstance(value, values.Layer)]
    sizes = {id(own): own.size for layer in layers for own in layer.weights}
    if (size := sum(sizes.values())) > MOST_WEIGHTS:
        raise ValueError(
            f"{size:,} weights are too many for a C compiler, and the limit is {MOST_WEIGHTS:,}:"
            " export to .onnx, or train a smaller model"
        )
