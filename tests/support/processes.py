"""Running a script in a process of its own."""

import subprocess
import sys
import textwrap

import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")


def run(script, *arguments):
    source = "import numpy as np, streamsig as ss\n" + textwrap.dedent(script)
    command = [sys.executable, "-c", source, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
