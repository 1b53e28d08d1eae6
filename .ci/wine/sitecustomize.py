"""Hides two functions of Windows that Wine 8 lacks. Python's library has another way for each."""

import _winapi
import sys

sys.modules["_wmi"] = None
del _winapi.CopyFile2
