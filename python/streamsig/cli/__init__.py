"""The ``streamsig`` command."""

import signal
import sys

from streamsig._extras import needs


def main() -> None:
    """Run the command line, with a plain message and status 1 for what the user can mend."""
    # As an exception, so that unfinished output is cleared away as after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with needs("cli"):
            from streamsig.cli._app import app

            app(prog_name="streamsig")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (ValueError, TypeError, MemoryError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"streamsig: error: {error}")
