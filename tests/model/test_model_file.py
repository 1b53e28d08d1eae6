"""A model file gives the saved model or a clear error, and a failed save loses nothing."""

import io
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from damage import as_member, header_of, members_of, rezip, with_header

import mlpcore
from mlpcore import MLP, Model
from mlpcore.base.files import atomic_write, check_writable
from mlpcore.network.modelfile import ModelFileError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def path(tmp_path):
    MLP([2, 3, 1], seed=0).save(tmp_path / "net.mlp")
    return tmp_path / "net.mlp"


def run_python(script, folder):
    environment = os.environ | {"PYTHONPATH": str(Path(mlpcore.__file__).parents[1]), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", f"import os, resource, signal\nfrom mlpcore import MLP\n{script}"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_numpy_opens_it_without_pickle(path):
    with np.load(path, allow_pickle=False) as archive:
        np.testing.assert_array_equal(archive["weights"], MLP.load(path).weights)


def test_a_cut_file_is_refused(path):
    content = path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(ModelFileError, match=r"net\.mlp is damaged"):
            MLP.load(path)


def test_no_changed_byte_gives_another_network(path):
    content, (description, arrays) = path.read_bytes(), MLP.load(path).to_state()
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        try:
            state = MLP.load(path).to_state()
        except ModelFileError:
            continue
        np.testing.assert_equal(state, (description, arrays))


def test_an_edit_with_valid_crcs_is_refused(path):
    members = members_of(path)
    header = header_of(members)
    header["content"]["settings"]["activation"] = ["tanh"]
    other_weights = members | {"weights.npy": as_member(np.ones(13, np.float32))}
    for edited in (with_header(members, header), other_weights):
        rezip(path, edited)
        with pytest.raises(ModelFileError, match="changed after it was saved"):
            MLP.load(path)


def test_a_future_version_says_to_upgrade(path):
    members = members_of(path)
    rezip(path, with_header(members, header_of(members) | {"version": 99}))
    with pytest.raises(ModelFileError, match=r"version 99.*upgrade"):
        MLP.load(path)


def test_pickled_arrays_are_refused(path):
    rezip(path, members_of(path) | {"weights.npy": as_member(np.array([print]))}, reseal=True)
    with pytest.raises(ModelFileError, match="numbers"):
        MLP.load(path)


@pytest.mark.parametrize(
    "change",
    [{"labels": ["a"]}, {"labels": ["a", "b", "c"]}, {"labels": "ab"}, {"labels": None}, {"scale": 0}],
)
def test_a_target_that_does_not_fit_is_refused(model, change, path):
    model.save(path)
    members = members_of(path)
    header = header_of(members)
    header["content"]["target"] |= change
    rezip(path, with_header(members, header), reseal=True)
    with pytest.raises(ModelFileError):
        Model.load(path)


@pytest.mark.skipif(sys.platform != "linux" or "asan" in os.getenv("LD_PRELOAD", ""), reason="caps memory")
def test_claims_of_gigabytes_are_refused_within_one(path):
    members, folder, npy = members_of(path), path.parent, io.BytesIO()
    np.lib.format.write_array_header_1_0(npy, {"descr": "<f4", "fortran_order": False, "shape": (2**32,)})
    rezip(folder / "array", members | {"weights.npy": npy.getvalue()}, reseal=True)
    header = header_of(members)
    header["content"]["settings"]["sizes"] = [40_000, 40_000, 1]
    rezip(folder / "layers", with_header(members, header), reseal=True)
    rezip(folder / "deflated", members, compression=zipfile.ZIP_DEFLATED)
    content = bytearray(path.read_bytes())
    entry = content.index(b"PK\x01\x02")
    content[entry + 20 : entry + 28] = (2**32 - 2).to_bytes(4, "little") * 2
    (folder / "directory").write_bytes(content)
    script = """
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()  # a gigabyte without the GIL
resource.setrlimit(resource.RLIMIT_AS, (taken + 2**29,) * 2)
for name in ("array", "layers", "deflated", "directory"):
    try:
        MLP.load(name)
    except ValueError as error:
        print(error)
"""
    run = run_python(script, folder)
    assert run.stdout.count("is damaged") == 4, run.stderr


@posix_only
def test_a_full_disk_leaves_the_old_file(path):
    before = path.read_bytes()
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    run = run_python(f"{limit}\nMLP([99, 99]).save('net.mlp')", path.parent)
    assert run.stderr.endswith("File too large: 'net.mlp'\n")
    assert path.read_bytes() == before and os.listdir(path.parent) == ["net.mlp"]


@posix_only
def test_being_killed_halfway_leaves_the_old_file(path):
    before = path.read_bytes()
    script = """
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # now the kernel ends the process at its 9,999th byte
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
MLP([99, 99]).save("net.mlp")
"""
    assert run_python(script, path.parent).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before


@posix_only
def test_saving_keeps_links_permissions_and_pipes(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    MLP([5, 1]).save(link)
    assert link.is_symlink() and MLP.load(path).sizes == (5, 1) and path.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := path.with_name("pipe"))
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(pipe) as file:
        file.write(b"through")
    assert os.read(reader, 99) == b"through" and pipe.is_fifo()
    os.close(reader)


def test_checking_a_path_names_it_and_leaves_nothing(tmp_path):
    check_writable(tmp_path / "new.mlp")
    assert not os.listdir(tmp_path)
    for bad in (tmp_path, tmp_path / "absent" / "m.mlp", tmp_path / ("x" * 300)):
        with pytest.raises(OSError) as caught:
            check_writable(bad)
        assert caught.value.filename == str(bad)
