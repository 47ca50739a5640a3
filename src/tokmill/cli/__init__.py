"""The `tokmill` command. A subcommand is the function of its name in the module of its name."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tokmill.cli.arguments import Command, call, read_plain
from tokmill.cli.terminal import report

COMMANDS = (
    "encode",
    "decode",
    "count",
    "shard",
    "train",
    "show",
    "check",
)
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def command(name: str) -> Command:
    return getattr(import_module(f"tokmill.cli.{name}"), name)


def dispatch(arguments: Sequence[str]) -> int | None:
    # Only the module of the command that runs is imported.
    named = [command(name) for name in arguments[:1] if name in COMMANDS]
    if named and (values := read_plain(named[0], arguments[1:])):
        return call(named[0], values)
    from tokmill.cli.parser import parse_and_run

    return parse_and_run(named or list(map(command, COMMANDS)), arguments)


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status, which is what the command returns, or 0."""
    try:
        status = dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except (OSError, ValueError, ImportError, MemoryError) as error:
        report(f"tokmill: {describe(error)}")
        return 1
    return status or 0


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def main() -> NoReturn:
    # No command multiplies matrices, and OpenBLAS would start a spinning thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.stdout is None:
        sys.exit("tokmill: standard output is closed")
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # The failure has been reported. Python would try once more at exit, and report it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Python would search all objects for cycles, several times, on its way out. Every file is closed already.
    gc.freeze()
    sys.exit(status)
