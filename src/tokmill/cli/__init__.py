"""The `tokmill` command. A subcommand is the function of its name in the module of its name."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from tokmill import __version__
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
HELP = """A fast, exact tokenizer for Hugging Face models.

MODEL is a hub name, a folder, a tokenizer file or `byt5`. For example:

    tokmill encode byt5 "Hello"
    tokmill count google-t5/t5-small corpus/
    tokmill shard google-t5/t5-small corpus/ -o shards/
"""
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def build_app(commands: Sequence[str]) -> App:
    app = App(
        name="tokmill",
        help=HELP,
        version=f"tokmill {__version__}",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_value",
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, name in enumerate(commands):
        app.command(getattr(import_module(f"tokmill.cli.{name}"), name), sort_key=place)
    if commands is COMMANDS:
        app.register_install_completion_command(help="Install completion for your shell.")
    return app


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status, which is what the command returns, or 0."""
    try:
        # Only the module of the command that runs is imported.
        status = build_app([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)(arguments)
        sys.stdout.flush()
    except CycloptsError:
        return 2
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
