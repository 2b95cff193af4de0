"""The ``streamsig`` command."""

import signal
import sys
from collections.abc import Collection

from streamsig._utils.extras import needs
from streamsig.cli._messages import in_options
from streamsig.errors import StreamsigError


def main() -> None:
    """Run the command line, with a plain message and status 1 for what the user can mend."""
    # As an exception, so that unfinished output is cleared away as after Ctrl-C.
    for stop in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    options: Collection[str] = ()
    try:
        with needs("cli"):
            from streamsig.cli._app import OPTIONS, app

            options = OPTIONS
            app(prog_name="streamsig")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    # Any other error is a fault of ours, and keeps its traceback.
    except (StreamsigError, MemoryError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"streamsig: error: {in_options(str(error), options)}")
