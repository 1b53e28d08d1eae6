"""Mistakes get one line, nothing is lost, and the user's text stays text."""

import csv
import os
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest

import mlpcore
from mlpcore import Model
from mlpcore.base.text import csv_cell

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def start(*words, program=("-m", "mlpcore"), **options):
    environment = os.environ | {"PYTHONPATH": str(Path(mlpcore.__file__).parents[1])}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, *program, *map(str, words)], env=environment, **options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train absent.csv --target y -o new", "absent.csv: "),
        ("train {images} -o absent/new", "absent/new: No such file"),
        ("train {images} -o .", "Is a directory"),
        ("train {images} -o new --report absent/r.html", "absent/r.html"),
        ("train {images} -o new --report ./new", "would replace"),
        ("train {table} --target price -o new --report {table}", "would replace"),
        ("train {images} -o {table}", "is no model"),
        ("train {images} -o {images}/flat/0.png", "is no model"),
        ("train {images} -o new --report m.mlp", "is no report"),
        ("evaluate m.mlp {images} --report {table}", "is no report"),
        ("demo -o new.onnx", "mlpcore export"),
        ("info /dev/null", "/dev/null"),
        ("train {table} --target cost -o new", "cost"),
        ("train {table} --target price --classic -o new", "for images"),
        ("train {images} --hidden 4,x -o new", "256,128"),
        ("train {images} --epochs 0 -o new", "epochs must be"),
        ("train {images}", "--output"),
        ("predict {table} {table}", "not an mlpcore model"),
        ("predict m.mlp absent.png", "absent.png"),
        ("predict m.mlp {images} --threads 0", "threads"),
        ("predict m.mlp {images} --decimal ,", "for tables"),
        ("evaluate m.mlp {images} --report m.mlp", "would replace"),
        ("export m.mlp new.pt", ".onnx, .keras or .c"),
        ("draw --port 70000", "port"),
        ("teach", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(command, bar_images, houses, line, cause):
    command("train", bar_images, "--epochs", 1, "-o", "m.mlp")
    before = Path("m.mlp").read_bytes(), houses.read_bytes()
    run = command(*(word.format(images=bar_images, table=houses) for word in line.split()), fails=True)
    assert cause in run.err and run.err.count("\n") == 1 and not run.out
    assert os.listdir() == ["m.mlp"] and (Path("m.mlp").read_bytes(), houses.read_bytes()) == before


@posix_only
@pytest.mark.parametrize("replacing", [False, True])
def test_control_c_keeps_both_models(command, bar_images, replacing):
    if replacing:
        Path("m.mlp").write_text("a good model")
    # A shell's background jobs, and so perhaps these tests, start with SIGINT ignored.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import mlpcore.__main__"
    )
    endless = ("--classic", "--epochs", 10**8, "--target-loss", 0)
    with start("train", bar_images, *endless, "-o", "m.mlp", program=("-c", script)) as run:
        next(line for line in run.stderr if line.startswith("Training"))
        time.sleep(0.3)
        run.send_signal(signal.SIGINT)
        message = run.stderr.read()
    kept = "m.interrupted.mlp" if replacing else "m.mlp"
    assert run.returncode == 130 and message.endswith(f"unfinished model as {kept}\n")
    assert Model.load(kept).labels == ("flat", "upright")
    assert not replacing or Path("m.mlp").read_text() == "a good model"


def test_image_commands_import_no_extras(command, bar_images):
    command("train", bar_images, "--epochs", 1, "-o", "m.mlp")
    script = "import sys, mlpcore.cli as cli; assert not cli.main(); print(*sys.modules)"
    with start("predict", "m.mlp", bar_images, program=("-c", script)) as run:
        modules = set(run.stdout.read().split())
    assert "mlpcore.model" in modules and not modules & {"pandas", "pyarrow", "scipy", "matplotlib", "onnx"}


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+A1", "'+A1"),
        ("a;=1", '"a;=1"'),
        ('say "hi",\nthen go', '"say ""hi"",\nthen go"'),
        ("-1.5e3", "-1.5e3"),
        ("-", "-"),
        ("<=50K", "<=50K"),
    ],
)
def test_csv_cells(text, cell):
    assert csv_cell(text) == cell


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_names_and_labels_stay_text(command):
    pytest.importorskip("pandas")
    labels, column = ['"><b onclick=x>', "=1+1", "red\x1b[31m", "a,b"], "<i>size</i>"
    with open("t.csv", "w", newline="") as file:
        rows = ([f"@id{i}", i % 4 + i / 1000, labels[i % 4]] for i in range(200))
        csv.writer(file).writerows([["=id", column, "</title><u>"], *rows])
    runs = [
        command("train", "t.csv", "--target", "</title><u>", "-o", "m.mlp", "--report", "r.html"),
        command("evaluate", "m.mlp", "t.csv"),
        command("info", "m.mlp"),
    ]
    assert not any("\x1b" in run.out + run.err for run in runs)
    page = Page("r.html")
    assert not page.tags & {"b", "i", "u", "script", "link"} and not page.attributes & {"onclick", "href"}
    assert labels[0] in page.text and column in page.text
    header, *rows = command("predict", "m.mlp", "t.csv", "--keep", "=id").rows
    assert header[0] == "'=id" and rows[1][:2] == ["'@id1", "'=1+1"] and rows[3][1] == "a,b"


def test_a_model_of_any_name_replaces_an_older_one(command, bar_images):
    for hidden in (3, 5):
        command("train", bar_images, "--epochs", 1, "--hidden", hidden, "-o", "bars")
    assert "144-5-2" in command("info", "bars").out
