"""Write a file so that it is either complete or, after any failure, as it was."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Raise the `OSError` that writing `path` would, before any long work is done."""
    if not _is_device(path):
        with _open_beside(path) as file:
            os.unlink(file.name)


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block has succeeded."""
    if _is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    destination = os.path.realpath(path)  # write through a symbolic link, not over it
    file = _open_beside(path)
    try:
        with file:
            with suppress(FileNotFoundError):
                os.chmod(file.name, os.stat(destination).st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, destination)
    except OSError as error:
        raise _about(path, error) from error
    finally:
        with suppress(FileNotFoundError):
            os.unlink(file.name)


def _is_device(path: FilePath) -> bool:
    """Whether `path` is something like /dev/null or a pipe, which must never be renamed over."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _open_beside(path: FilePath) -> BinaryIO:
    """Open a new temporary file in the folder where `path` will be."""
    destination = os.path.realpath(path)
    try:
        if os.path.isdir(destination) or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        with suppress(FileNotFoundError):
            os.close(os.open(destination, os.O_WRONLY))  # a rename would ignore write protection
        return open(os.path.join(os.path.dirname(destination), f".mlpcore-{os.urandom(6).hex()}.tmp"), "xb")
    except OSError as error:
        raise _about(path, error) from error


def _about(path: FilePath, error: OSError) -> OSError:
    """The same error, naming the user's path instead of the temporary one."""
    return OSError(error.errno, error.strerror or str(error), os.fspath(path))
