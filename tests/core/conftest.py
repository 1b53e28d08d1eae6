import pytest

from mlpcore import engine
from mlpcore.base import threads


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
