"""Each command, used as the manual says."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mlpcore import MLP, Model, engine


def test_demo_learns_the_digits(command):
    run = command("demo", "-o", "m.mlp", "--report", "r.html")
    assert float(re.findall(r"held-out digits: ([\d.]+)%", run.out)[0]) >= 94
    assert Model.load("m.mlp").labels == tuple(range(10))
    assert "read as" in Path("r.html").read_text("utf-8")


def test_images_from_training_to_answers(command, bar_images):
    assert (
        "accuracy 1.00 (0.86 to 1.00; baseline 0.50)"
        in command("train", bar_images, "--classic", "-o", "m.mlp").out
    )
    files = [bar_images / "upright" / "3.png", bar_images / "flat" / "0.png"]
    header, *rows = command("predict", "m.mlp", *files).rows
    assert header == ["file", "prediction", "probability_flat", "probability_upright"]
    assert [row[:2] for row in rows] == [[str(files[0]), "upright"], [str(files[1]), "flat"]]
    probabilities = Model.load("m.mlp").predict_proba(files)
    np.testing.assert_allclose(np.array([row[2:] for row in rows], float), probabilities, rtol=1e-6)
    card = command("recall", "m.mlp", files[1]).out
    assert card.startswith(f"{files[1]}: flat\n") and "█" * 20 in card
    scores = json.loads(command("evaluate", "m.mlp", bar_images, "--json").out)
    assert (scores["accuracy"], scores["baseline"]["accuracy"]) == (1, 0.5)
    assert "144-32-2" in command("info", "m.mlp").out


def test_a_blank_image_is_reported(command, bar_images):
    command("train", bar_images, "--handwriting", "--epochs", 2, "-o", "m.mlp")
    Image.new("L", (30, 30), 255).save("empty.png")
    run = command("predict", "m.mlp", "empty.png")
    assert run.rows[1] == ["empty.png", "", "", ""] and "empty.png is blank" in run.err
    assert command("recall", "m.mlp", "empty.png").out == "empty.png: blank\n"


def test_a_table_from_training_to_answers(command, houses):
    run = command(
        "train", houses, "--target", "price", "-o", "m.mlp", "--report", "r.html", "--effort", "quick"
    )
    assert re.search(r"town +category", run.err) and "regression of price" in run.err
    header, *rows = command("predict", "m.mlp", houses, houses, "--keep", "id").rows
    assert header == ["id", "prediction"] and [row[0] for row in rows] == [f"{i:05}" for i in range(300)] * 2
    np.testing.assert_allclose([float(row[1]) for row in rows[:300]], Model.load("m.mlp").predict(houses))
    scores = json.loads(command("evaluate", "m.mlp", houses, "--json").out)
    assert scores["r2"] > 0.98 and scores["rmse"] < scores["baseline"]["rmse"] / 5
    assert re.search(
        r"RMSE +[\d,.]+ +[\d,.]+ to [\d,.]+ +[\d,.]+\n", command("evaluate", "m.mlp", houses).out
    )
    page = Path("r.html").read_text("utf-8")
    assert all(title in page for title in ("an ensemble of", "5 folds at random", "Predicted against actual"))


def test_training_options_reach_the_network(command, houses):
    options = "--hidden 7,5 --epochs 3 --batch-size 9 --learning-rate 0.02 --momentum 0.5 --validation 0.5"
    options += " --seed 4 --threads 1 --target town --ignore price --missing -200"
    run = command("train", houses, *options.split(), "-o", "m.mlp")
    net = Model.load("m.mlp").network
    assert (net.sizes[1:], net.batch_size, net.seed) == ((7, 5, 1), 9, 4)
    assert (net.optimizer.learning_rate, net.optimizer.momentum) == (0.02, 0.5)
    assert "3 epochs" in run.err and re.search(r"price +left out", run.err) and "149 held-out" in run.out
    assert "1 epoch " in command("train", houses, "--target", "town", "--target-loss", 9, "-o", "m.mlp").err


def test_the_same_seed_writes_the_same_file(command, bar_images):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        command("train", bar_images, "--epochs", 2, "--seed", seed, "-o", name)
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


def test_info_and_export_take_a_bare_network(command):
    pytest.importorskip("onnx")
    MLP([3, 4, 2], activation="tanh").save("net.mlp")
    assert re.search(r"1 +3 +4 +tanh", command("info", "net.mlp").out)
    assert "(rows, 3)" in command("export", "net.mlp", "net.ONNX").err
    assert MLP.from_onnx("net.ONNX").sizes == (3, 4, 2)


def test_info_names_the_instruction_set(command):
    assert f"instruction set: {engine.ISA}" in command("info").out
    assert ("bfloat16: multiplied in float32" in command("info").out) == (
        engine.arithmetic_for("bfloat16") == "floats"
    )
