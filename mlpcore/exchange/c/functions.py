"""Write a model's steps as the body of a C function, with the constants and kernels that it needs."""

from __future__ import annotations

from collections import Counter

import numpy as np

from mlpcore.exchange.c import kernels
from mlpcore.exchange.c.activations import activation
from mlpcore.exchange.c.memory import Memory, room
from mlpcore.exchange.c.text import TYPES, number
from mlpcore.exchange.steps import values
from mlpcore.exchange.steps.values import Value

#: By ONNX's names. {f} ends the name of a libm function, and {type} is that of the result.
_OPERATORS = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "And": "({0} && {1})",
    "Or": "({0} || {1})",
    "Equal": "({0} == {1})",
    "Less": "({0} < {1})",
    "LessOrEqual": "({0} <= {1})",
    "Greater": "({0} > {1})",
    "GreaterOrEqual": "({0} >= {1})",
    "Min": "({0} < {1} ? {0} : {1})",
    "Max": "({0} > {1} ? {0} : {1})",
    "Where": "({0} ? {1} : {2})",
    "Cast": "({type}){0}",
    "IsNaN": "(isnan({0}) != 0)",
    "Abs": "fabs{f}({0})",
    "Fma": "fma{f}({0}, {1}, {2})",
    "Floor": "floor{f}({0})",
    "Round": "rint{f}({0})",
    "Sin": "sin{f}({0})",
    "Sqrt": "sqrt{f}({0})",
}
#: How the result so far, {so_far}, takes in the number {x} at place {i}. It starts at 0.
_REDUCTIONS = {
    "ReduceMin": "{so_far} = {i} == 0 || {x} < {so_far} ? {x} : {so_far};",
    "ReduceMax": "{so_far} = {i} == 0 || {x} > {so_far} ? {x} : {so_far};",
    "ReduceSum": "{so_far} += {x};",
}

_MOST_INLINED = 4096  # bytes of constants. Only in so small a model does the cost of a call show.
_APART = """/* Copies of a function in each layer would only add flash, stack and compile time. */
#ifdef __GNUC__
#define APART __attribute__((noinline))
#else
#define APART
#endif
"""


class Definitions:
    """What stands in the file before its public functions."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.kernels: dict[str, str] = {}
        self._constants: dict[Value, str] = {}
        self._counts: Counter[str] = Counter()

    @property
    def n_bytes(self) -> int:
        """Of the constant arrays."""
        return sum(array.nbytes for array in self.arrays.values())

    def sources(self) -> list[str]:
        """The kernels, each after those that it needs."""
        if self.n_bytes <= _MOST_INLINED:
            return list(self.kernels.values())
        return [_APART, *(own.replace("static void", "APART static void") for own in self.kernels.values())]

    def array(self, stem: str, numbers: np.ndarray) -> str:
        """Define a constant array, and give its name."""
        self._counts[stem] += 1
        self.arrays[name := f"{stem}_{self._counts[stem]}"] = numbers
        return name

    def constant(self, constant: values.Constant) -> str:
        if constant not in self._constants:
            self._constants[constant] = self.array("table", constant.array)
        return self._constants[constant]

    def call(self, kernel: kernels.Kernel, *arguments: object) -> str:
        self._define(kernel)
        return f"{kernel.name}({', '.join(map(str, arguments))})"

    def _define(self, kernel: kernels.Kernel) -> None:
        for needed in kernel.needs:
            self._define(needed)
        self.kernels[kernel.name] = kernel.source


class Function:
    """Statements that compute `result` from the argument named `given`, and then run `last` on it.

    In `last`, {x} stands for each of its numbers and {i} for that number's place.
    """

    def __init__(self, definitions: Definitions, given: str, result: Value, last: str) -> None:
        self._definitions, self._given = definitions, given
        self.memory = Memory(result)
        self._names: dict[Value, str] = {}  # of the arrays that hold what has been computed so far
        self._weights: dict[int, str] = {}  # by the identity of the matrix, which two layers may share
        self.lines = [f"{TYPES[own.dtype]} {own.name}[{own.size}];" for own in self.memory.arrays]
        for value in self.memory.stored:
            self.lines += ["", f"/* {value.title} */"] if value.title else []
            self._store(value, self.memory.homes[value].name)
            self._names[value] = self.memory.homes[value].name
        self.lines.append("")
        self._each(result, last)

    def _store(self, value: Value, name: str) -> None:
        match value:
            case values.Layer():
                self._layer(value, name)
            case values.Activation(operands=(sums,)):
                is_in_place = self._names.get(sums) == name
                if not is_in_place:
                    self._each(sums, name + "[{i}] = {x};")
                size = room(sums) if is_in_place else sums.width
                self._call(activation(value.name, value.dtype, value.width, size), name)
            case values.Concat():
                start = 0
                for part in value.operands:
                    self._each(part, name + (f"[{start} + {{i}}]" if start else "[{i}]") + " = {x};")
                    start += part.width
            case values.Reduction(operator="ArgMax", operands=(source,)):
                self.lines.append(f"{name}[0] = 0;")
                self._each(
                    source, f"{name}[0] = {{x}} > {self._array(source)}[{name}[0]] ? {{i}} : {name}[0];"
                )
            case values.Reduction(operands=(source,)):
                self.lines.append(f"{name}[0] = 0;")
                self._each(source, _REDUCTIONS[value.operator].replace("{so_far}", f"{name}[0]"))
            case _:
                self._each(value, name + "[{i}] = {x};")

    def _layer(self, layer: values.Layer, name: str) -> None:
        bias = "0"
        if layer.bias is not None:
            bias = self._definitions.array("bias", kernels.with_padding(layer.bias)) + "[i]"
        self.lines += [f"for (int32_t i = 0; i < {room(layer)}; i++)", f"    {name}[i] = {bias};"]
        for inputs, weights in zip(layer.operands, layer.weights, strict=True):
            arguments: list[object]
            if isinstance(inputs, values.Sparse):
                (kernel, laid_out), (nonzeros, places) = kernels.sparse(weights), inputs.operands
                arguments = [places.width, self._array(places), self._array(nonzeros)]
            else:
                (kernel, laid_out), arguments = kernels.dense(inputs.dtype, weights), [self._array(inputs)]
            if id(weights) not in self._weights:
                self._weights[id(weights)] = self._definitions.array("weights", laid_out)
            self._call(kernel, *arguments, self._weights[id(weights)], name)

    def _call(self, kernel: kernels.Kernel, *arguments: object) -> None:
        self.lines.append(self._definitions.call(kernel, *arguments) + ";")

    def _array(self, value: Value) -> str:
        if isinstance(value, values.Constant):
            return self._definitions.constant(value)
        return self._given if isinstance(value, values.Input) else self._names[value]

    def _is_in_array(self, value: Value) -> bool:
        return value in self._names or isinstance(value, values.Input | values.Constant)

    def _each(self, value: Value, statement: str) -> None:
        """A loop that runs `statement` with each of the value's numbers, {x}, and its place, {i}."""
        uses: Counter[Value] = Counter()
        self._count_uses(value, statement.count("{x}"), uses)
        body: list[str] = []
        x = self._expression(value, {own: "" for own, n in uses.items() if n > 1}, body)
        body.append(statement.format(i="i" if value.width > 1 else 0, x=x if uses[value] > 1 else _bare(x)))
        loop = f"for (int32_t i = 0; i < {value.width}; i++) " if value.width > 1 else ""
        if len(body) > 1:
            self.lines += [loop + "{", *(f"    {line}" for line in body), "}"]
        else:
            self.lines += [loop.rstrip(), f"    {body[0]}"] if loop else body

    def _count_uses(self, value: Value, n: int, uses: Counter[Value]) -> None:
        if self._is_in_array(value):
            return
        if value not in uses:
            spelling = _OPERATORS[value.operator] if isinstance(value, values.Elementwise) else ""
            for position, operand in enumerate(value.operands):
                self._count_uses(operand, spelling.count(f"{{{position}}}") or 1, uses)
        uses[value] += n

    def _expression(self, value: Value, variables: dict[Value, str], body: list[str]) -> str:
        """The value's number at place i. Each of `variables` is declared in `body` when first needed."""
        if variables.get(value):
            return variables[value]
        if self._is_in_array(value):
            return self._element(value)
        if isinstance(value, values.Gather):
            source, places = value.operands
            spelt = f"{self._array(source)}[{_bare(self._expression(places, variables, body))}]"
        else:
            spelt = self._operation(value, [self._expression(own, variables, body) for own in value.operands])
        if value not in variables:
            return spelt
        variables[value] = f"t{len(body) + 1}"
        body.append(f"const {TYPES[value.dtype]} {variables[value]} = {_bare(spelt)};")
        return variables[value]

    def _operation(self, value: Value, operands: list[str]) -> str:
        if isinstance(value, values.Search):
            bounds = map(self._element, (value.starts, value.lengths))
            return self._definitions.call(
                kernels.SEARCH, self._array(value.table), *bounds, _bare(operands[0])
            )
        assert isinstance(value, values.Elementwise)
        spelling = _OPERATORS[value.operator]
        suffix = "f" if value.dtype == np.float32 else ""
        given = map(_bare, operands) if "({0})" in spelling else operands
        return spelling.format(*given, f=suffix, type=TYPES[value.dtype])

    def _element(self, value: Value) -> str:
        if isinstance(value, values.Constant) and (value.width == 1 or (value.array == value.array[0]).all()):
            return number(value.array.ravel()[0])
        return f"{self._array(value)}[{'i' if value.width > 1 else 0}]"


def _bare(expression: str) -> str:
    """Without the brackets that an operator put around it."""
    is_cast = any(expression.startswith(f"({name})") for name in TYPES.values())
    return expression[1:-1] if expression.startswith("(") and not is_cast else expression
