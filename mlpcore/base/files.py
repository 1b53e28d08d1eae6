"""Write a file so that it is either complete or, after any failure, as it was."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_MAX_LINKS = 40  # as many as Linux follows


def check_writable(path: FilePath) -> None:
    """Raise the `OSError` that writing `path` would, before any long work is done."""
    if (descriptor := _descriptor(path)) is not None:
        try:
            os.write(descriptor, b"")
        except OSError as error:
            raise _about(path, error) from error
    elif not is_stream(path):
        with _open_beside(path) as file:
            os.unlink(file.name)


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block has succeeded."""
    if is_stream(path):
        yield (content := io.BytesIO())  # archives seek, which a pipe or an appended file cannot
        descriptor = _descriptor(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(content.getvalue())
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
        if error.filename not in (None, file.name, destination):  # the block failed on another file
            raise
        raise _about(path, error) from error
    finally:
        with suppress(FileNotFoundError):
            os.unlink(file.name)


def is_stream(path: FilePath) -> bool:
    """Whether `path` is a device, a pipe or an open descriptor. These are written to, and never replaced."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special or _descriptor(path) is not None


def _descriptor(path: FilePath) -> int | None:
    """The number behind a name such as /dev/stdout. Opening the name would truncate a redirected file."""
    own_folder = re.compile(rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd")
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and len(name) < 10 and own_folder.fullmatch(os.path.realpath(folder)):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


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
