"""Signals, pipes and closed streams lose neither the model nor the user's files."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from test_mishaps import start

from mlpcore import Model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and /dev")

ENDLESS = ("--classic", "--epochs", 10**8, "--target-loss", 0)


def with_handlers(**handlers):
    """The command, started with these signal handlers whatever the test runner's are."""
    calls = (f"signal.signal(signal.{name}, signal.{handler})" for name, handler in handlers.items())
    return "-c", f"import signal; {'; '.join(calls)}; import mlpcore.__main__"


@pytest.mark.parametrize(("hang_up", "status"), [("SIG_DFL", 129), ("SIG_IGN", 143)])
def test_a_stop_signal_saves_unless_it_is_ignored(command, bar_images, hang_up, status):
    program = with_handlers(SIGHUP=hang_up, SIGTERM="SIG_DFL")
    with start("train", bar_images, *ENDLESS, "-o", "m.mlp", program=program) as run:
        next(line for line in run.stderr if line.startswith("Training"))
        run.stderr.close()  # as when the terminal has gone
        run.send_signal(signal.SIGHUP)
        time.sleep(0.05)  # two signals at once may be handled in either order
        run.send_signal(signal.SIGTERM)
    # The second signal may also arrive after the saving, and then ends the process by itself.
    assert run.returncode in (status, -signal.SIGTERM)
    assert Model.load("m.mlp").labels == ("flat", "upright")


@pytest.mark.parametrize("closed", ["pipe", "descriptor"])
def test_training_outlives_standard_error(command, bar_images, closed):
    reader, writer = os.pipe()
    os.close(reader)
    options = {"stderr": writer} if closed == "pipe" else {"preexec_fn": lambda: os.close(2)}
    with start("train", bar_images, "--epochs", 1, "-o", "m.mlp", **options) as run:
        os.close(writer)
        assert run.stdout.read().startswith("On ")
    assert run.returncode == 0 and Model.load("m.mlp").labels == ("flat", "upright")


@pytest.mark.parametrize(("name", "mode"), [("/dev/stdout", "a"), ("/dev/fd/1", "w"), ("link.html", "a")])
def test_a_report_on_standard_output_joins_the_log(command, bar_images, name, mode):
    command("train", bar_images, "--epochs", 1, "-o", "m.mlp")
    os.symlink("/dev/stdout", "link.html")
    with open("log.txt", mode) as log:
        print("earlier", file=log, flush=True)
        with start("evaluate", "m.mlp", bar_images, "--report", name, stdout=log) as run:
            run.communicate()
    before, _, after = Path("log.txt").read_text("utf-8").partition("</html>")
    assert before.startswith("earlier\n<!doctype html>") and "accuracy" in after


def test_the_guard_looks_through_a_link(command, bar_images):
    Path("data.csv").write_text("a,b\n")
    os.symlink("data.csv", "r.html")
    assert "is no report" in command("train", bar_images, "-o", "m.mlp", "--report", "r.html", fails=True).err


def test_a_small_table_is_read_once_from_a_pipe(command, houses):
    with start("train", "/dev/stdin", "--target", "price", "-o", "m.mlp", stdin=subprocess.PIPE) as run:
        out, err = run.communicate("\n".join(houses.read_text().splitlines()[:31]))
    assert out.startswith("On 30 training rows"), err


def test_every_command_takes_the_encoding(command, houses):
    Path("t.csv").write_text(houses.read_text().replace("area", "área"), "cp1252")
    for words in (
        "train t.csv --target price --epochs 1 -o m.mlp",
        "predict m.mlp t.csv",
        "evaluate m.mlp t.csv",
    ):
        assert "--encoding" in command(*words.split(), fails=True).err
        assert command(*words.split(), "--encoding", "cp1252").out
    assert len(Model.load("m.mlp").predict("t.csv", encoding="cp1252")) == 300
