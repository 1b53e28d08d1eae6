"""Stands in for the ziglang package under Wine, and hands each command to the same Zig built for Linux.

zig.exe locks its cache in a way that Wine has not implemented. All else in the build runs as on Windows.
"""

import _winapi
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def on_linux(word: str) -> str:
    return word.replace("Z:\\", "/").replace("\\", "/")


# Wine can start a Linux program but cannot wait for it, so the shell leaves the result in files.
with tempfile.TemporaryDirectory(dir=os.getcwd()) as folder:
    script = '"$@" >"$0/log" 2>&1; echo $? >"$0/ending"; mv "$0/ending" "$0/status"'
    command = [on_linux(folder), os.environ["LINUX_ZIG"], *map(on_linux, sys.argv[1:])]
    line = subprocess.list2cmdline(["/bin/sh", "-c", script, *command])
    _winapi.CreateProcess("Z:\\bin\\sh", line, None, None, False, 0, None, None, subprocess.STARTUPINFO())
    while not Path(folder, "status").exists():
        time.sleep(0.1)
    sys.stderr.buffer.write(Path(folder, "log").read_bytes())
    status = int(Path(folder, "status").read_text())
sys.exit(status)
