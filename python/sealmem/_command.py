"""The `sealmem` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the command line, and give its exit code."""
    # The command handles Ctrl-C itself, and Python must not raise it again afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(sys.argv[0], sys.argv[1:], _native.__file__)
