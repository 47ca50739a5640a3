"""Jinja as chat templates expect it: sandboxed, with a few helpers and the {% generation %} block."""

import json
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from functools import cache, cached_property, lru_cache
from types import BuiltinMethodType
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError
from jinja2.utils import Namespace

from tokmill.chat.inputs import Message

Span = tuple[int, int]

_DICT_ATTRIBUTES = frozenset(dir(dict))
# The lengths of the generation blocks that have been rendered but not yet written out.
_generated: ContextVar[list[int] | None] = ContextVar("generated", default=None)


class _GenerationBlock(Extension):
    """{% generation %}...{% endgeneration %} encloses what the assistant wrote."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = parser.stream.expect("name").lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_record"), [], [], body, lineno=line)

    def _record(self, caller: Callable[[], str]) -> str:
        text = caller()
        if (lengths := _generated.get()) is not None:
            lengths.append(len(text))
        return text


class _PublicNamespace(Namespace):
    """Refuses names such as `__html__`, which Python or Jinja would call outside the sandbox's checks."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"A chat template may not set {name!r} on a namespace.")
        super().__setitem__(name, value)


class _DictMaker:
    """Stands in for `dict`, whose unbound methods would let a template change any dict."""

    fromkeys = dict.fromkeys

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's own checks take most of a render. These shortcuts give its answers for the commonest cases."""

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationBlock, loopcontrols])
        # The verdict on these depends only on type and name, so each is asked for once, here.
        examples: list[Any] = ["", {}, LoopContext([], self.undefined)]
        self._allowed = {
            type(example): frozenset(
                name
                for name in dir(example)
                if self.is_safe_attribute(example, name, None) and name not in ("format", "format_map")
            )
            for example in examples
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute in self._allowed.get(kind, ()):
            return getattr(obj, attribute)
        # A namespace holds only what the template has already been allowed to have.
        if kind is _PublicNamespace and not attribute.startswith("_"):
            with suppress(AttributeError):
                return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A built-in method cannot be marked unsafe, and takes no context.
        if type(function) is BuiltinMethodType:
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            return function(*args, **kwargs)
        return super().call(context, function, *args, **kwargs)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which is not what models were trained on."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox()
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(
        dict=_DictMaker(),
        namespace=_PublicNamespace,
        raise_exception=_raise_exception,
        strftime_now=lambda format: datetime.now().strftime(format),
    )
    return sandbox


class ChatTemplate:
    def __init__(self, source: str) -> None:
        self.source = source
        self._template = _sandbox().from_string(source)
        # Jinja copies the globals for every render, and a dict copies far faster than its ChainMap.
        self._template.globals = dict(self._template.globals)

    @cached_property
    def marks_generations(self) -> bool:
        return _sandbox().parse(self.source).find(nodes.ExtensionAttribute) is not None

    @cached_property
    def literals(self) -> list[str]:
        """All the text that the template itself can write."""
        tree = _sandbox().parse(self.source)
        strings = [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
        return strings + [node.data for node in tree.find_all(nodes.TemplateData)]

    def render(self, messages: list[Message], variables: dict[str, Any]) -> str:
        return self._template.render(variables, messages=messages)

    def render_with_spans(self, messages: list[Message], variables: dict[str, Any]) -> tuple[str, list[Span]]:
        """The text, and where each generation block lies in it."""
        pieces, spans, position = [], [], 0
        lengths: list[int] = []
        token = _generated.set(lengths)
        try:
            for piece in self._template.generate(variables, messages=messages):
                spans += [(position, position + length) for length in lengths]
                lengths.clear()
                pieces.append(piece)
                position += len(piece)
        finally:
            _generated.reset(token)
        return "".join(pieces), spans


compile_template = lru_cache(maxsize=64)(ChatTemplate)
