"""Describes a command's parameters, and reads a plain command line.

Importing cyclopts takes as long as loading a tokenizer. `read_plain` only ever says "these are the values"
or "I don't know": help, mistakes and every unusual spelling go to `parser.py`.
"""

from collections.abc import Callable, Sequence
from inspect import Parameter, signature
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct

Command = Callable[..., int | None]


class Option(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an annotation says about a parameter, in the terms of cyclopts' `Parameter`."""

    help: str
    name: str | None = None
    alias: str | None = None
    negative: str | None = None
    allow_leading_hyphen: bool = False
    group: str | None = None


def parameters(command: Command) -> list[Parameter]:
    """A command's parameters, with the fields of a struct in place of the struct."""
    return [field for parameter in signature(command).parameters.values() for field in _fields(parameter)]


def call(command: Command, values: dict[str, Any]) -> int | None:
    """Runs a command with values for some of its `parameters`."""
    bound = signature(command).bind_partial()
    for name, parameter in bound.signature.parameters.items():
        given = {field.name: values[field.name] for field in _fields(parameter) if field.name in values}
        bound.arguments |= {name: parameter.annotation(**given)} if _is_struct(parameter) else given
    return command(*bound.args, **bound.kwargs)


def read_plain(command: Command, words: Sequence[str]) -> dict[str, Any] | None:
    """The values of a line that has its arguments first, and then options as `--name` or `--name value`."""
    known = parameters(command)
    count = next((place for place, word in enumerate(words) if _is_option(word)), len(words))
    values: dict[str, Any] = {}
    try:
        _read_arguments([one for one in known if one.kind is one.POSITIONAL_ONLY], words[:count], values)
        _read_options([one for one in known if one.kind is one.KEYWORD_ONLY], words[count:], values)
    except ValueError:
        return None
    return values if all(one.name in values for one in known if one.default is one.empty) else None


def _read_arguments(known: list[Parameter], words: Sequence[str], values: dict[str, Any]) -> None:
    # A list comes last, and takes all that remain.
    for place, word in enumerate(words):
        _store(known[min(place, len(known) - 1)], word, values)


def _read_options(known: list[Parameter], words: Sequence[str], values: dict[str, Any]) -> None:
    by_name = {name: parameter for parameter in known for name in _names(parameter)}
    remaining = iter(words)
    for word in remaining:
        if word not in by_name:
            raise ValueError(word)
        parameter = by_name[word]
        if _type(parameter) is not bool:
            _store(parameter, next(remaining, "--"), values)
        elif parameter.name in values:
            raise ValueError(word)
        else:
            values[parameter.name] = word != option_of(parameter).negative


def _store(parameter: Parameter, word: str, values: dict[str, Any]) -> None:
    kind = _type(parameter)
    if get_origin(kind) is list:
        values.setdefault(parameter.name, []).append(_value(get_args(kind)[0], word))
    elif parameter.name in values:
        raise ValueError(word)
    else:
        values[parameter.name] = _value(kind, word)


def _value(kind: Any, word: str) -> Any:
    if not _is_option(word):
        if kind in (str, Path) or (kind is int and word.isdecimal()):
            return kind(word)
        if get_origin(kind) is Literal and word in get_args(kind):
            return word
    raise ValueError(word)


def option_of(parameter: Parameter) -> Option:
    return get_args(parameter.annotation)[1]


def _names(parameter: Parameter) -> list[str]:
    option = option_of(parameter)
    names = option.name or "--" + parameter.name.replace("_", "-"), option.alias, option.negative
    return [name for name in names if name]


def _type(parameter: Parameter) -> Any:
    """The type of a value that is given: `int` for `int | None`."""
    kind = get_args(parameter.annotation)[0]
    return get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind


def _fields(parameter: Parameter) -> list[Parameter]:
    return list(signature(parameter.annotation).parameters.values()) if _is_struct(parameter) else [parameter]


def _is_struct(parameter: Parameter) -> bool:
    return get_origin(parameter.annotation) is not Annotated


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"
