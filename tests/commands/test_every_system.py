"""What Windows does differently: encodings, line ends, wildcards, open files, signals and closed pipes."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from test_mishaps import start

from mlpcore import MLP, Model
from mlpcore.base import files

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows behaves so")


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "_RETRY_SECONDS", 0)


def test_a_pipe_gets_the_bytes_that_a_file_does(command, monkeypatch):
    pytest.importorskip("pandas")
    rows = (f'"line\n{i}",{i % 2},{("東京", "Łódź")[i % 2]}\r\n' for i in range(40))
    Path("données.csv").write_bytes(("note,x,town\r\n" + "".join(rows)).encode())
    command("train", "données.csv", "--target", "town", "--hidden", 2, "--epochs", 1, "-o", "模型.mlp")
    words = "predict", "模型.mlp", "données.csv", "--keep", "note"
    command(*words, "-o", "out.csv")
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with start(*words, text=False) as run:
        piped, _ = run.communicate()
    assert piped == Path("out.csv").read_bytes()
    assert "probability_東京".encode() in piped and b'"line\n7"' in piped and b"\r" not in piped


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    with start("info", stdout=writer) as run:
        os.close(writer)
        assert run.stderr.read() == ""
    assert run.returncode == 141


@pytest.mark.parametrize("name", ["SIGINT", pytest.param("SIGBREAK", marks=windows_only)])
def test_the_keyboard_stops_training_and_keeps_the_model(command, bar_images, name):
    """A Windows console delivers these in a thread of their own."""
    script = f"""
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def press():
    while not os.path.exists("now"):
        time.sleep(0.3)
    signal.raise_signal(signal.{name})
threading.Thread(target=press, daemon=True).start()
import mlpcore.__main__
"""
    endless = "--classic", "--epochs", 10**8, "--target-loss", 0
    with start("train", bar_images, *endless, "-o", "m.mlp", program=("-c", script)) as run:
        next(line for line in run.stderr if line.startswith("Training"))
        time.sleep(0.3)
        Path("now").touch()
        assert run.stderr.read().endswith("unfinished model as m.mlp\n")
    assert run.returncode == 128 + getattr(signal, name)
    assert Model.load("m.mlp").labels == ("flat", "upright")


def test_the_null_device_takes_output(command, bar_images):
    command("train", bar_images, "--epochs", 1, "-o", os.devnull)
    assert os.listdir() == []


def test_a_loaded_model_does_not_keep_its_file_open(command, bar_images):
    command("train", bar_images, "--epochs", 1, "--hidden", 3, "-o", "m.mlp")
    loaded = Model.load("m.mlp")
    command("train", bar_images, "--epochs", 1, "--hidden", 5, "-o", "m.mlp")
    assert (loaded.network.sizes[1], Model.load("m.mlp").network.sizes[1]) == (3, 5)


@windows_only
def test_wildcards_are_expanded(command, bar_images):
    command("train", bar_images, "--epochs", 1, "-o", "m.mlp")
    Path("[new]").mkdir()
    for name in "b.png", "a.png", "c.gif":
        Path("[new]", name).write_bytes((bar_images / "flat" / "0.png").read_bytes())
    rows = command("predict", "m.mlp", r"[new]\*.png").rows
    assert [row[0] for row in rows[1:]] == [r"[new]\a.png", r"[new]\b.png"]
    assert "*.jpg" in command("predict", "m.mlp", "*.jpg", fails=True).err


@windows_only
def test_an_open_output_is_refused_before_the_work(command, bar_images, no_waiting):
    with open("m.mlp", "wb"):
        error = command("train", bar_images, "-o", "m.mlp", fails=True).err
    assert error == "mlpcore: m.mlp: It is open in another program\n" and os.listdir() == ["m.mlp"]


@windows_only
def test_saving_waits_for_a_reader(tmp_path, monkeypatch):
    MLP([2, 1]).save(path := tmp_path / "m.mlp")
    with open(path, "rb") as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        MLP([3, 1]).save(path)
    assert MLP.load(path).sizes == (3, 1) and os.listdir(tmp_path) == ["m.mlp"]


@windows_only
def test_a_file_that_stays_open_loses_neither_model(tmp_path, no_waiting):
    MLP([2, 1]).save(path := tmp_path / "m.mlp")
    with open(path, "rb"), pytest.raises(PermissionError, match="open in another program") as caught:
        MLP([3, 1]).save(path)
    spare = caught.value.strerror.rpartition("the new file is ")[2]
    assert (MLP.load(path).sizes, MLP.load(spare).sizes) == ((2, 1), (3, 1))
