import shlex
import signal
import sys

import pytest

from streamsig.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `streamsig` in a temporary folder, for its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["streamsig", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = "".join(capsys.readouterr())
        code = stop.value.code
        return (1, code) if isinstance(code, str) else (code, output)

    return run
