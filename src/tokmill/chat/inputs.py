"""Copies what a template is given into plain data, so that the caller's objects are out of its reach."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

Message = dict[str, Any]

_SCALARS = frozenset({str, int, float, bool, type(None)})


def plain(value: Any) -> Any:
    """Only scalars, dicts, lists and tuples come back. Any other object becomes its class name in <>."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is dict or (kind is not list and isinstance(value, Mapping)):
        return {
            key if type(key) is str else plain(key): item if type(item) is str else plain(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, str):
        # `str()` of an enum member would give its name.
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic):
        return plain(value.item())
    if dataclasses.is_dataclass(kind):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump())
    return f"<{kind.__name__}>"


def plain_messages(conversation: Any) -> list[Message]:
    """A field that is None is left out, since templates test whether fields are defined."""
    messages = []
    for original in getattr(conversation, "messages", conversation):
        message = plain(original)
        if type(message) is not dict:
            raise TypeError(
                "A conversation is a list of messages, each a dict, dataclass or pydantic model such as "
                f"{{'role': 'user', 'content': 'Hi'}}, but this one holds {original!r}."
            )
        if None in message.values():
            message = {field: value for field, value in message.items() if value is not None}
        messages.append(message)
    return messages
