"""The `daybook` command, which is also `python -m daybook`."""

import signal
import sys

from daybook._daybook import run_command


def main() -> int:
    """Runs the command line of this process, and returns its exit code."""
    # Python's handler would only note a Ctrl-C until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
