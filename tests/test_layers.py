"""Each layer of the package imports only from those below it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "mlpcore"
LAYERS = [  # from the bottom
    {"base", "extras"},
    {"engine", "history"},
    {"network"},
    {"images", "tables", "reference"},
    {"model", "metrics"},
    {"fitting"},
    {"report", "exchange", "draw", "sklearn", "spark"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
#: `MLP.from_onnx` and `MLP.from_keras` import their readers when they are called, as a notebook's
#: display does the report.
EXCEPTIONS = {("network/mlp.py", "exchange"), ("model/model.py", "report"), ("history.py", "report")}
MODULES = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.stem.startswith("__")]


def imported_parts(path):
    """What follows `mlpcore.` in each import."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "mlpcore":
                    yield parts[min(1, len(parts) - 1)]


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_imports_point_downwards(path):
    name = path.relative_to(PACKAGE)
    own = name.parts[0].removesuffix(".py")
    for part in set(imported_parts(path)) - {"__version__"}:
        assert part in LEVEL, f"import {part} from the module that owns it"
        assert LEVEL[part] <= LEVEL[own] or (name.as_posix(), part) in EXCEPTIONS
