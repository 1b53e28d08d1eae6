"""Fuzz the model file's readers under a 1 GB cap: python tests/model/fuzz_model_file.py SECONDS [SEED]

Damage must be refused or change nothing. A file with a mended checksum, as a faulty writer would leave it,
may load, but must then work or raise ValueError.
"""

import contextlib
import os
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from io import BytesIO
from pathlib import Path

import damage
import numpy as np
import samples

from mlpcore.network.modelfile import ModelFileError

ODD_VALUES = [None, True, 0, -1, 1, 2, 0.5, 1e-320, 1e308, 40_000, 2**31, 2**64, 10**400, float("nan")]
ODD_VALUES += [float("inf"), "", "relu", "float64", "table", "images", "date", "category", "\ud800"]
ODD_VALUES += [[], [[]], [0], [1, 1], [40_000, 40_000], ["a", "a"], [None], {}, {"type": "missing"}]


def alter_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # The headers are at the two ends.
        at = rng.choice([rng.randrange(len(content)), rng.randrange(200), len(content) - rng.randrange(500)])
        patch = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\xff" * 4, b"\0" * 4, b""])
        content[at : at + rng.choice([len(patch), len(patch), 3])] = patch
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content)


def alter_json(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        alter_json(node[key], rng)
    elif rng.random() < 0.1:
        del node[key]
    else:
        node[key] = rng.choice(ODD_VALUES)


def alter_members(members, rng):
    if rng.random() < 0.8:
        header = damage.header_of(members)
        alter_json(header["content"] if rng.random() < 0.97 else header, rng)
        return damage.with_header(members, header)
    name = rng.choice(list(members))
    array = np.load(BytesIO(members[name]))
    others = [array[1:], array[None], array.astype(rng.choice(["?", "i1", ">f4", "f8"])), array * np.nan]
    content = rng.choice([*map(damage.as_member, others), alter_bytes(members[name], rng), None])
    return {key: value for key, value in (members | {name: content}).items() if value is not None}


def attempt(kind, original, expected, path, rng):
    mode = rng.choice(["bytes", "members", "resealed", "resealed"])
    if mode == "bytes":
        path.write_bytes(alter_bytes(original.read_bytes(), rng))
    else:
        damage.rezip(path, alter_members(damage.members_of(original), rng), reseal=mode == "resealed")
    try:
        model = samples.load(kind, path)
    except ModelFileError:
        return f"{mode} refused"
    if mode != "resealed":
        np.testing.assert_array_equal(samples.outputs(kind, model), expected)
    with contextlib.suppress(ValueError):
        repr(model)
        model.save(path)
        if kind == "network":
            model.train(samples.pictures(4) / 255, [0, 1, 0, 1], epochs=1)
        else:
            model.describe()
        samples.outputs(kind, model)
    return f"{mode} loaded"


def main(seconds, seed=0):
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # the default pool reserves the whole cap at once
    warnings.simplefilter("ignore")
    rng, tally, deadline = random.Random(seed), Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as name:
        folder, expected = Path(name), {}
        for kind in samples.KINDS:
            samples.trained(kind).save(folder / kind)
            expected[kind] = samples.outputs(kind, samples.load(kind, folder / kind))
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        while time.monotonic() < deadline:
            kind = rng.choice(samples.KINDS)
            try:
                tally[attempt(kind, folder / kind, expected[kind], folder / "altered", rng)] += 1
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                tally[f"FAULT {type(error).__name__} at {place.filename}:{place.lineno}: {error!s:.80}"] += 1
    print(*(f"{count:9,} {outcome}" for outcome, count in sorted(tally.items())), sep="\n")
    return any(outcome.startswith("FAULT") for outcome in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
