"""The compiled extensions and their flags. Everything else is in pyproject.toml."""

import os
import platform
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("mlpcore/engine")
# No -march=native, which would tie a wheel to one processor, and no -ffast-math, which would hide NaN.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-pthread"]
# Inline only what asks for it: a kernel that shares a function with its caller runs out of registers.
FLAGS += ["-fno-inline-functions", "-fno-inline-functions-called-once", "-Wno-ignored-optimization-argument"]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
ISAS = {
    "baseline": [],
    "avx2": AVX2,
    "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"],
}
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
}


def wanted_isas() -> list[str]:
    x86 = platform.machine() == "x86_64" and "universal" not in sysconfig.get_platform()
    default = ISAS if x86 and "MLPCORE_PLAIN_C" not in os.environ.get("CFLAGS", "") else ["baseline"]
    return os.environ.get("MLPCORE_BUILD_ISAS", ",".join(default)).split(",")


def kernels(translated: str, isa: str, dtype: str) -> Extension:
    """One of the builds of kernels.pyx. Each gets a C file of its own, so that they compile side by side."""
    name = f"_{isa}_{dtype}"
    source = Path("build", f"{name}.c")
    if not source.exists():
        source.parent.mkdir(exist_ok=True)
        source.write_text('#include "kernels.c"\n')
    return Extension(
        f"mlpcore.engine.{name}",
        [str(source)],
        depends=[translated, *map(str, ENGINE.rglob("*.h"))],
        include_dirs=[str(ENGINE), numpy.get_include()],
        define_macros=[
            ("PyInit_kernels", f"PyInit_{name}"),
            (f"MLPCORE_{dtype.upper()}", None),
            ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
        ],
        extra_compile_args=FLAGS + ISAS[isa],
        extra_link_args=["-pthread"],
    )


modules = [
    Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
    for path in sorted(Path("mlpcore").rglob("*.pyx"), key=lambda path: (path.stem != "kernels", path))
]
engine, *portable = cythonize(modules, compiler_directives=DIRECTIVES)
builds = [kernels(engine.sources[0], isa, dtype) for isa in wanted_isas() for dtype in ("float32", "float64")]
setup(ext_modules=builds + portable, options={"build_ext": {"parallel": os.cpu_count()}})
