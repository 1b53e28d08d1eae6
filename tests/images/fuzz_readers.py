"""Feeds damaged IDX and goals.txt files to `load_images`, which must read them rightly or raise ValueError.

The tests run a few hundred cases. For a long run: python tests/images/fuzz_readers.py {idx,goals} SECONDS
"""

import gzip
import itertools
import random
import struct
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from mlpcore.images import load_images

SPLICES = [b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\0\0\0\0", b"\x1f\x8b", b"\xef\xbb\xbf", b"\r", b"\n"]
SPLICES += [b"\r\n", b" ", b"\t", b"-", b"9" * 30, b"x" * 300, "²٣\u2028".encode(), b"\x0b", b"\x0c"]


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
        at = rng.randrange(min(len(data), rng.choice([16, 1000])) + 1)
        splice = rng.choice([rng.choice(SPLICES), rng.randbytes(1), b""])
        data[at : at + rng.choice([0, 1, len(splice), len(splice), 1000])] = splice
    return bytes(data)


def try_idx(folder, rng):
    n, height, width = (rng.randint(1, 5) for _ in range(3))
    files = [
        struct.pack(">4I", 0x803, n, height, width) + rng.randbytes(n * height * width),
        struct.pack(">2I", 0x801, n) + rng.randbytes(n),
    ]
    victim = rng.randrange(2)
    files[victim] = damage(files[victim], rng)
    stored = [rng.choice([data, gzip.compress(data, mtime=0)]) for data in files]
    if stored[victim] != files[victim]:
        stored[victim] = damage(stored[victim], rng)
    (folder / "a-images-idx3-ubyte").write_bytes(stored[0])
    (folder / "a-labels-idx1-ubyte").write_bytes(stored[1])
    images, labels = load_images(folder / "a-images-idx3-ubyte")
    assert files[0] == struct.pack(">4I", 0x803, *images.shape) + images.tobytes()
    kind = {8: "B", 9: "b", 11: "h", 12: "i"}[files[1][2]]
    assert files[1][4:] == struct.pack(f">I{len(images)}{kind}", len(labels), *labels)


def try_goals(folder, rng):
    if not (folder / "img0.bmp").exists():
        for index in range(3):
            Image.new("1", (2, 2)).save(folder / f"img{index}.bmp")
    lines = [rng.choice(["0", "7", "12", "-3", "cat", "é", "07"]) for _ in range(3)]
    data = damage(rng.choice(["\n", "\r\n", "\n\n"]).join(lines).encode(), rng)
    (folder / "goals.txt").write_bytes(data)
    images, labels = load_images(folder)
    assert len(images) == len(labels) == 3
    assert " ".join(map(str, labels)).split() == data.decode("utf-8-sig").split()


def fuzz(reader, folder, seeds):
    """Give how many files were read, and how many refused."""
    read = refused = 0
    for seed in seeds:
        try:
            {"idx": try_idx, "goals": try_goals}[reader](folder, random.Random(seed))
            read += 1
        except ValueError as error:
            assert str(folder) in str(error), f"seed {seed}: the message names no file: {error}"
            refused += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    return read, refused


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        seeds = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())
        print("{:,} read, {:,} refused".format(*fuzz(sys.argv[1], Path(scratch), seeds)))
