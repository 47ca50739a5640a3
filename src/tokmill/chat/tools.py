"""Describes a Python function as a JSON schema, from its type hints and its Google-style docstring.

Templates print these dicts, so even the order of their keys has to be the one that transformers uses.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

Schema = dict[str, Any]

_SCALAR_TYPES = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
_TYPES: dict[Any, str] = {**_SCALAR_TYPES, list: "array", tuple: "array", dict: "object"}
_MEDIA_TYPES = {"PIL.Image.Image": "image", "torch.Tensor": "audio"}
_ARGUMENT = re.compile(r"([ \t]*)(\w+)(?:[ \t]*\([^()]*\))?:(.*)")
_CHOICES = re.compile(r"\(choices:(.*)\)$", re.IGNORECASE)


def tool_schema(tool: Any) -> Schema:
    if isinstance(tool, dict):
        return tool
    is_bound = inspect.ismethod(tool)
    if not (is_bound or inspect.isfunction(tool)):
        raise ValueError(f"A tool must be a JSON schema as a dict, or a Python function, not {tool!r}.")
    try:
        return _function_schema(
            tool.__func__ if is_bound else tool, is_bound, tool.__name__, inspect.getdoc(tool)
        )
    except ValueError as error:
        raise ValueError(f"The tool {tool.__name__} cannot be described: {error}.") from None


@lru_cache(maxsize=256)
def _function_schema(
    function: Callable[..., Any], is_bound: bool, name: str, docstring: str | None
) -> Schema:
    if not docstring:
        raise ValueError("it needs a docstring")
    docstring = docstring.strip()
    parameters = list(inspect.signature(function).parameters.values())
    hints = get_type_hints(function)
    if parameters and (
        is_bound or (parameters[0].name in ("self", "cls") and parameters[0].name not in hints)
    ):
        del parameters[0]

    descriptions = _argument_descriptions(_section(docstring, "Args:", "Returns:|Raises:") or "")
    for parameter in parameters:
        if parameter.name not in hints:
            raise ValueError(f"its argument {parameter.name} needs a type hint")
        if parameter.name not in descriptions:
            raise ValueError(f"its argument {parameter.name} needs a line under 'Args:' in the docstring")
    names = {parameter.name for parameter in parameters}
    properties = {
        key: _argument_schema(hint, descriptions[key]) for key, hint in hints.items() if key in names
    }
    arguments: Schema = {"type": "object", "properties": properties}
    if required := [parameter.name for parameter in parameters if parameter.default is parameter.empty]:
        arguments["required"] = required

    summary = re.split("Args:|Returns:|Raises:", docstring)[0].strip()
    schema = {"name": name, "description": summary, "parameters": arguments}
    # A return type is optional, so one that JSON cannot express is just left out.
    with suppress(KeyError, ValueError):
        schema["return"] = returned = _type_schema(hints["return"])
        if (description := _section(docstring, "Returns:", "Raises:")) is not None:
            returned["description"] = description.strip()
    return {"type": "function", "function": schema}


def _section(docstring: str, heading: str, later_headings: str) -> str | None:
    found = re.search(rf"\n\s*{heading}\n", docstring)
    return re.split(later_headings, docstring[found.end() :])[0] if found else None


def _argument_descriptions(section: str) -> dict[str, str]:
    """A description runs on until a line "name: ..." that is not indented further than its own."""
    descriptions: dict[str, str] = {}
    name, indent = None, ""
    for line in section.split("\n"):
        entry = _ARGUMENT.match(line)
        if entry and not (name and line.startswith((indent + " ", indent + "\t"))):
            indent, name, text = entry.groups()
            descriptions[name] = text.strip()
        elif name:
            descriptions[name] = f"{descriptions[name]} {line.strip()}".strip()
    return descriptions


def _argument_schema(hint: Any, description: str) -> Schema:
    schema = _type_schema(hint)
    if found := _CHOICES.search(description):
        schema["enum"] = [
            choice.strip() if isinstance(choice, str) else choice for choice in json.loads(found[1])
        ]
        description = description[: found.start()].strip()
    return schema | {"description": description}


def _type_schema(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return {}
    if origin in (Union, UnionType):
        return _union_schema(arguments)
    if origin is Literal:
        return _enum_schema(arguments)
    if origin is list and arguments:
        return {"type": "array", "items": _type_schema(arguments[0])}
    if origin is tuple and arguments:
        if len(arguments) == 1 or ... in arguments:
            raise ValueError(f"{hint} should be a list, or a tuple of two or more fixed types")
        return {"type": "array", "prefixItems": [_type_schema(argument) for argument in arguments]}
    if origin is dict and len(arguments) == 2:
        return {"type": "object", "additionalProperties": _type_schema(arguments[1])}
    if isinstance(kind := origin or hint, type):
        if issubclass(kind, Enum):
            return _enum_schema(member.value for member in kind)
        if name := _TYPES.get(kind) or _MEDIA_TYPES.get(f"{kind.__module__}.{kind.__name__}"):
            return {"type": name}
    raise ValueError(f"{hint} has no JSON type, so pass the tool's schema as a dict instead")


def _union_schema(members: tuple[Any, ...]) -> Schema:
    options = [_type_schema(member) for member in members if member is not NoneType]
    if len(options) == 1:
        schema = options[0]
    elif all(list(option) == ["type"] for option in options):
        schema = {"type": _one_or_list(sorted(option["type"] for option in options))}
    else:
        schema = {"anyOf": options}
    return schema | {"nullable": True} if NoneType in members else schema


def _enum_schema(choices: Iterable[Any]) -> Schema:
    values = list(choices)
    if not values or any(type(value) not in _SCALAR_TYPES for value in values):
        raise ValueError(f"the choices {values} should be one or more strings, numbers, booleans or None")
    return {"type": _one_or_list(_SCALAR_TYPES[type(value)] for value in values), "enum": values}


def _one_or_list(names: Iterable[str]) -> str | list[str]:
    distinct = list(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct
