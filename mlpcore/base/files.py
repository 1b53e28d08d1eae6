"""Write a file so that it is either complete or, after any failure, as it was."""

from __future__ import annotations

import errno
import io
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_MAX_LINKS = 40  # as many as Linux follows
_RETRIES, _RETRY_SECONDS = 20, 0.1  # a virus scanner, or a program that is loading the file, soon lets go
_IN_USE = "It is open in another program"


def check_writable(path: FilePath) -> None:
    """Raise the `OSError` that writing `path` would, before any long work is done."""
    if (descriptor := _descriptor(path)) is not None:
        try:
            os.write(descriptor, b"")
        except OSError as error:
            raise _about(path, error) from error
    elif not is_stream(path):
        with _open_beside(path) as file:
            pass
        os.unlink(file.name)
        if sys.platform == "win32":
            _try_name(path)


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
        if not _replaced(file.name, destination):
            stem, ending = os.path.splitext(destination)
            os.rename(file.name, spare := f"{stem}.{os.urandom(3).hex()}{ending}")
            raise PermissionError(errno.EACCES, f"{_IN_USE}, so the new file is {spare}")
    except OSError as error:
        if error.filename not in (None, file.name, destination):  # the block failed on another file
            raise
        raise _about(path, error) from error
    finally:
        with suppress(FileNotFoundError):
            os.unlink(file.name)


def _try_name(path: FilePath) -> None:
    """Windows tells only by trying whether a name is allowed, and whether its file is in use."""
    if not os.path.lexists(path):
        open(path, "xb").close()
        os.unlink(path)
    elif not _replaced(path, path):
        raise PermissionError(errno.EACCES, _IN_USE, os.fspath(path))


def _replaced(source: FilePath, destination: FilePath) -> bool:
    """Rename, or give False if a program keeps either file open on Windows, which forbids renaming it."""
    for _ in range(_RETRIES):
        try:
            os.replace(source, destination)
            return True
        except PermissionError:
            if sys.platform != "win32":
                raise
            time.sleep(_RETRY_SECONDS)
    return False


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
        if os.path.isdir(destination) or os.fspath(path).endswith((os.sep, "/")):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        _check_unprotected(destination)
        return open(os.path.join(os.path.dirname(destination), f".mlpcore-{os.urandom(6).hex()}.tmp"), "xb")
    except OSError as error:
        raise _about(path, error) from error


def _check_unprotected(path: str) -> None:
    """A rename ignores write protection. On Windows, a file that is merely in use is left to `_replaced`."""
    if sys.platform != "win32":
        with suppress(FileNotFoundError):
            os.close(os.open(path, os.O_WRONLY))
    elif os.path.exists(path) and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _about(path: FilePath, error: OSError) -> OSError:
    """The same error, naming the user's path instead of the temporary one."""
    return OSError(error.errno, error.strerror or str(error), os.fspath(path))
