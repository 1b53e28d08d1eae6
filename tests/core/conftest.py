import pytest

from mlpcore import engine
from mlpcore.base import threads
from mlpcore.engine import cpu


@pytest.fixture(params=engine.supported_isas())
def isa(request, monkeypatch):
    """Each build that this machine can run."""
    monkeypatch.setattr(engine, "ISA", request.param)
    return request.param


@pytest.fixture
def exact_threads(monkeypatch):
    """Make `threads=n` mean exactly n, whatever the cores, the work and the clock say."""
    monkeypatch.setattr(threads, "_usable_cores", lambda: 64)
    monkeypatch.setattr(threads, "_WORK_TO_START", 1e-9)
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1e-9)
    monkeypatch.setattr(threads.Pacer, "record", lambda *_: None)


@pytest.fixture
def narrow_arithmetics(isa):
    """The narrow kinds that this build runs here: by instruction, or spelled out if it has none."""
    kernels, kinds = engine.kernels_for("float32"), {"shorts", engine.arithmetic_for("int8")}
    if not kernels.HAS_BYTE_INSTRUCTION:
        kinds.add("bytes")
    if not kernels.HAS_BFLOAT16_INSTRUCTION or "avx512_bf16" in cpu.features():
        kinds.add("bfloat16")
    return kinds


@pytest.fixture
def use_arithmetic(narrow_arithmetics, monkeypatch):
    """A function that makes the engine use a narrow kind, even where that is slower."""

    def use(kind):
        if kind not in narrow_arithmetics:
            pytest.skip(f"this build cannot multiply {kind} here")
        monkeypatch.setattr(
            engine, "arithmetic_for", lambda precision: "floats" if precision == "full" else kind
        )

    return use
