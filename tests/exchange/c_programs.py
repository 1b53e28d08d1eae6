"""Compile exported C, and read what its head and the compiler say of its size."""

import re
import shutil
import subprocess

import pytest

COMPILERS = list(filter(shutil.which, ("gcc", "clang")))
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Werror"]
STRICT = ["-std=c99", *WARNINGS]

#: Reads rows of doubles, and writes each row's outputs and then its label.
_DRIVER = """
#include <stdio.h>
#include "{header}"
int main(void) {{
    static double given[{n_inputs}], written[{n_outputs} + 1];
    static {real} inputs[{n_inputs}], outputs[{n_outputs}];
    while (fread(given, sizeof given, 1, stdin)) {{
        for (int i = 0; i < {n_inputs}; i++) inputs[i] = ({real})given[i];
        {name}_predict(inputs, outputs);
        for (int i = 0; i < {n_outputs}; i++) written[i] = (double)outputs[i];
        written[{n_outputs}] = {label};
        fwrite(written, sizeof written, 1, stdout);
    }}
    return 0;
}}
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def run(command, folder):
    """Its output, once it has succeeded with no message."""
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def build_driver(source, compiler):
    header = source.with_suffix(".h")
    text = header.read_text(encoding="utf-8")
    name, real = re.findall(r"^void (\w+)_predict\(const (\w+)", text, re.MULTILINE)[0]
    n_inputs, n_outputs = re.findall(r"^#define (\w+) \d+$", text, re.MULTILINE)
    label = f"{name}_label(outputs)" if f"\nint {name}_label" in text else -1
    code = _DRIVER.format(
        header=header.name, name=name, real=real, n_inputs=n_inputs, n_outputs=n_outputs, label=label
    )
    source.with_name("driver.c").write_text(code, encoding="utf-8")
    run([*compiler, "driver.c", source.name, "-lm", "-o", "driver"], source.parent)
    return source.with_name("driver")


def stated_needs(source):
    """Bytes of constants, code and stack, from the file's head."""
    head = source.with_suffix(".h").read_text(encoding="utf-8")
    found = re.findall(r"Flash: ([\d,]+) .*?at most ([\d,]+) .*?RAM: at most ([\d,]+) ", head, re.DOTALL)
    return [int(number.replace(",", "")) for number in found[0]]


def measured_needs(source, compiler):
    """Bytes of constants, code, stack and static variables. No call is more than three frames deep."""
    run([*compiler, "-fno-pic", "-fstack-usage", "-c", source.name, "-o", "measured.o"], source.parent)
    sections = re.findall(r"^(\.\S+) +(\d+)", run(["size", "-A", "measured.o"], source.parent), re.MULTILINE)
    frames = re.findall(r"\t(\d+)\t", source.with_name("measured.su").read_text(encoding="utf-8"))

    def total(*starts):
        return sum(int(size) for name, size in sections if name.startswith(starts))

    return total(".rodata"), total(".text"), sum(sorted(map(int, frames))[-3:]), total(".data", ".bss")
