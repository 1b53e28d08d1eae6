import csv
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from mlpcore.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. It must succeed, unless `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return SimpleNamespace(out=out, err=err, rows=list(csv.reader(out.splitlines(keepends=True))))

    return run


@pytest.fixture(scope="session")
def bar_images(tmp_path_factory):
    """A folder for each class, of generated dark bars on white."""
    folder = tmp_path_factory.mktemp("bars")
    for label in ("flat", "upright"):
        (folder / label).mkdir()
        for i in range(12):
            picture = np.full((12, 12), 255, np.uint8)
            picture[4 + i % 3 : 6 + i % 3, 1 + i % 2 : 11 - i // 6] = 0
            Image.fromarray(picture if label == "flat" else picture.T).save(folder / label / f"{i}.png")
    return folder


@pytest.fixture(scope="session")
def houses(tmp_path_factory):
    """A generated table."""
    pytest.importorskip("pandas")
    path, rng = tmp_path_factory.mktemp("tables") / "houses.csv", np.random.default_rng(0)
    areas, towns = rng.uniform(30, 200, 300), rng.choice(["Ayr", "Bath"], 300)
    prices = 3000 * areas + 1e5 * (towns == "Bath")
    lines = (f"{i:05},{areas[i]:.1f},{towns[i]},{prices[i]:.0f}\n" for i in range(300))
    path.write_text("id,area,town,price\n" + "".join(lines))
    return path
