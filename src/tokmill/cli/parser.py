"""The whole command line, by cyclopts: help, completion, every spelling of an option, and mistakes."""

from collections.abc import Callable, Sequence
from inspect import Signature
from typing import Annotated, Any, get_args

from cyclopts import App, CycloptsError, Parameter
from msgspec import to_builtins

from tokmill import __version__
from tokmill.cli.arguments import Command, call, option_of, parameters

HELP = """A fast, exact tokenizer for Hugging Face models.

MODEL is a hub name, a folder, a tokenizer file or `byt5`. For example:

    tokmill encode byt5 "Hello"
    tokmill count google-t5/t5-small corpus/
    tokmill shard google-t5/t5-small corpus/ -o shards/
"""
MISUSED = 2


def parse_and_run(commands: Sequence[Command], words: Sequence[str]) -> int | None:
    try:
        return build_app(commands)(words)
    except CycloptsError:
        return MISUSED


def build_app(commands: Sequence[Command]) -> App:
    app = App(
        name="tokmill",
        help=HELP,
        version=f"tokmill {__version__}",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_value",
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, command in enumerate(commands):
        app.command(_for_cyclopts(command), name=command.__name__, sort_key=place)
    if len(commands) > 1:
        app.register_install_completion_command(help="Install completion for your shell.")
    return app


def _for_cyclopts(command: Command) -> Callable[..., int | None]:
    """The command, with a `Parameter` for each `Option` in its signature."""
    known = parameters(command)
    hints = {
        one.name: Annotated[get_args(one.annotation)[0], Parameter(**to_builtins(option_of(one)))]
        for one in known
    }
    signature = Signature([one.replace(annotation=hints[one.name]) for one in known])

    def run(*arguments: Any, **options: Any) -> int | None:
        return call(command, signature.bind(*arguments, **options).arguments)

    run.__doc__, run.__annotations__ = command.__doc__, hints
    run.__signature__ = signature  # type: ignore[attr-defined]
    return run
