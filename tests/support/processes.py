"""Running a script in a process of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

_SUPPORT = Path(__file__).parent

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")
# There NumPy's own MemoryError comes in place of our check.
not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="needs the memory's size")


def run(script, *arguments):
    """What it prints. It has `np`, `ss` and `sys`, and can import the modules beside this one."""
    start = f"import sys, numpy as np, streamsig as ss; sys.path.append({str(_SUPPORT)!r})\n"
    source = start + textwrap.dedent(script)
    command = [sys.executable, "-c", source, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
