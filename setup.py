"""The compiled extensions and their flags. Everything else is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = Path("mlpcore/engine")
PLATFORM = sysconfig.get_platform()  # such as linux-x86_64, win-amd64 or macosx-10.13-universal2

# The engine is built once for each row, with these x86-64 extensions, named as in GCC's -m options.
AVX2 = ["avx2", "fma", "bmi", "bmi2"]
AVX512 = [*AVX2, "avx512f", "avx512dq", "avx512bw", "avx512vl"]
ISAS = {
    "baseline": [],
    "avx2": AVX2,
    "avx512": AVX512,
}

# No -march=native, which would tie a wheel to one processor, and no -ffast-math, which would hide NaN.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-pthread"]
# Inline only what asks for it: a kernel that shares a function with its caller runs out of registers.
FLAGS += ["-fno-inline-functions", "-fno-inline-functions-called-once", "-Wno-ignored-optimization-argument"]
FLAGS += shlex.split(os.environ.get("MLPCORE_BUILD_FLAGS", ""))  # unlike CFLAGS, these have the last word
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
    "freethreading_compatible": True,  # an object whose methods share scratch space needs a critical section
}


def wanted_isas() -> list[str]:
    x86 = PLATFORM.endswith(("x86_64", "amd64", "universal2"))
    default = ISAS if x86 and "MLPCORE_PLAIN_C" not in os.environ.get("CFLAGS", "") else ["baseline"]
    return os.environ.get("MLPCORE_BUILD_ISAS", ",".join(default)).split(",")


def isa_flags(isa: str) -> list[str]:
    flags = [f"-m{extension}" for extension in ISAS[isa]]
    if "avx512f" in ISAS[isa]:
        flags.append("-mprefer-vector-width=512")
    if PLATFORM.startswith("macosx"):  # one command may compile for both of the Mac's processors
        flags = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    return flags


def isa_source(isa: str) -> str:
    """C that includes the engine, and fails to compile if the compiler has ignored an instruction set."""
    if not ISAS[isa]:
        return '#include "kernels.c"\n'
    enabled = " && ".join(f"defined(__{extension.upper()}__)" for extension in ISAS[isa])
    return (
        f"#if {enabled}\n"
        '#include "kernels.c"\n'
        "#elif defined(__x86_64__)\n"  # the ARM half of a universal build stays empty
        f'#error "The compiler did not enable {isa}. MLPCORE_BUILD_ISAS chooses the builds."\n'
        "#endif\n"
    )


def kernels(translated: str, isa: str, dtype: str) -> Extension:
    """One of the builds of kernels.pyx. Each gets a C file of its own, so that they compile side by side."""
    name = f"_{isa}_{dtype}"
    source = Path("build", f"{name}.c")
    if not source.exists() or source.read_text() != isa_source(isa):
        source.parent.mkdir(exist_ok=True)
        source.write_text(isa_source(isa))
    return Extension(
        f"mlpcore.engine.{name}",
        [source.as_posix()],
        depends=[translated, *(header.as_posix() for header in ENGINE.rglob("*.h"))],
        include_dirs=[str(ENGINE), numpy.get_include()],
        define_macros=[
            ("PyInit_kernels", f"PyInit_{name}"),
            (f"MLPCORE_{dtype.upper()}", None),
            ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
        ],
        extra_compile_args=FLAGS + isa_flags(isa),
        extra_link_args=["-pthread"],
    )


class BuildWithZig(build_ext):
    """On Windows, compile with the Clang in PyPI's ziglang. Visual Studio lacks the engine's vector types."""

    def build_extension(self, ext: Extension) -> None:
        processor = {"win-amd64": "x86_64", "win-arm64": "aarch64", "win32": "x86"}[PLATFORM]
        free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
        library = f"python{sys.version_info.major}{sys.version_info.minor}{'t' if free_threaded else ''}.lib"
        # Python's headers work these out only for Microsoft's compiler.
        macros = [("MS_WIN64", "")] * (sys.maxsize > 2**32) + [("Py_GIL_DISABLED", 1)] * bool(free_threaded)
        built = Path(self.build_temp, ext.name, Path(self.get_ext_filename(ext.name)).name)
        built.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-DNDEBUG", "-fwrapv", *os.environ.get("CFLAGS", "").split(), *ext.extra_compile_args]
        flags += [f"-D{name}={1 if value is None else value}" for name, value in macros + ext.define_macros]
        flags += [f"-I{folder}" for folder in ext.include_dirs + self.include_dirs]
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", f"{processor}-windows-gnu"]
        subprocess.run([*zig, *flags, "-c", *ext.sources, "-o", built.with_suffix(".obj")], check=True)
        # Linking is a step of its own, or Zig would build its C runtime again for each instruction set.
        objects = built.with_suffix(".obj"), Path(sys.base_exec_prefix, "libs", library)
        subprocess.run([*zig, "-O3", "-shared", "-s", *objects, "-o", built], check=True)
        # The linker leaves an import library beside its output, which does not belong in the wheel.
        destination = Path(self.get_ext_fullpath(ext.name))
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.copy_file(str(built), str(destination))


modules = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=FLAGS)
    for path in sorted(
        Path("mlpcore").rglob("*.pyx"), key=lambda path: (path != ENGINE / "kernels.pyx", path)
    )
]
engine, *portable = cythonize(modules, compiler_directives=DIRECTIVES)
builds = [kernels(engine.sources[0], isa, dtype) for isa in wanted_isas() for dtype in ("float32", "float64")]
setup(
    ext_modules=builds + portable,
    cmdclass={"build_ext": BuildWithZig} if PLATFORM.startswith("win") else {},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
