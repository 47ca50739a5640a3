"""The half of a Tokenizer that deals with its vocabulary and special tokens."""

import operator
import os
import re
from _thread import RLock
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, overload

from msgspec.structs import replace

from tokmill.engine.engine import Engine
from tokmill.engine.vocabulary import Vocabulary
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.lookups import ids_of, tokens_of
from tokmill.spec import ROLES, AddedToken, Pipeline
from tokmill.spec.models import Bytes

SENTINEL = r"▁?<extra_id_(\d+)>"
EXTRA_KEYS = ("additional_special_tokens", "extra_special_tokens")


class _Role:
    def __set_name__(self, owner: type, name: str) -> None:
        self.role = name.removesuffix("_id")


class _Named(_Role):
    """The attribute for a special token's text."""

    @overload
    def __get__(self, tokens: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tokens: "Tokens", owner: type) -> str | None: ...
    def __get__(self, tokens: "Tokens | None", owner: type) -> Any:
        return self if tokens is None else tokens._named.get(self.role)

    def __set__(self, tokens: "Tokens", token: Any) -> None:
        tokens._name(self.role, token)


class _NamedId(_Role):
    """The attribute for its id."""

    @overload
    def __get__(self, tokens: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tokens: "Tokens", owner: type) -> int | None: ...
    def __get__(self, tokens: "Tokens | None", owner: type) -> Any:
        return self if tokens is None else tokens._named_id(self.role)

    def __set__(self, tokens: "Tokens", id: int | None) -> None:
        tokens._name_by_id(self.role, id)


class Tokens:
    """A change replaces the engine and the tables here as wholes, so calls under way are not disturbed."""

    bos_token, bos_token_id = _Named(), _NamedId()
    eos_token, eos_token_id = _Named(), _NamedId()
    unk_token, unk_token_id = _Named(), _NamedId()
    sep_token, sep_token_id = _Named(), _NamedId()
    pad_token, pad_token_id = _Named(), _NamedId()
    cls_token, cls_token_id = _Named(), _NamedId()
    mask_token, mask_token_id = _Named(), _NamedId()
    pad_token_type_id = 0

    _engine: Engine
    _named: dict[str, str]
    _extra: tuple[str, ...]
    # The table that `convert_tokens_to_ids` made last, and what it made it from.
    _table: tuple[Vocabulary | None, dict[str, int]] = None, {}

    @property
    def engine(self) -> Engine:
        """What runs the pipeline. It serves tokmill's own packages, and may change between versions."""
        return self._engine

    @property
    def pipeline(self) -> Pipeline:
        return self._engine.pipeline

    def __len__(self) -> int:
        return len(self._engine.vocabulary)

    @property
    def vocab_size(self) -> int:
        """The number of tokens without the added ones."""
        return self._engine.vocabulary.model_size

    def get_vocab(self) -> dict[str, int]:
        return self._engine.vocabulary.as_dict()

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: id for id, token in self.pipeline.added_tokens.items()}

    @property
    def vocab(self) -> dict[str, int]:
        return self.get_vocab()

    @property
    def added_tokens_encoder(self) -> dict[str, int]:
        return self.get_added_vocab()

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        return dict(self.pipeline.added_tokens)

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int]: ...
    def convert_tokens_to_ids(self, tokens: Any) -> Any:
        """A token that is not in the vocabulary gets the unknown token's id, or None."""
        vocabulary = self._engine.vocabulary
        if isinstance(tokens, str):
            id = vocabulary.id_of(tokens)
            return self._id_of_stranger(tokens) if id is None else id
        if hasattr(tokens, "content"):
            return self.convert_tokens_to_ids(tokens.content)
        source, table = self._table
        if source is not vocabulary:
            table = vocabulary.as_dict()
            vars(self)["_table"] = vocabulary, table
        return ids_of(tokens, table, self._id_of_stranger)

    def _id_of_stranger(self, token: Any) -> Any:
        if not isinstance(token, str):
            return self.convert_tokens_to_ids(_added_token(token, False).content)
        if isinstance(self.pipeline.model, Bytes):
            return None
        return self._engine.vocabulary.id_of(self._named.get("unk_token", ""))

    def _ids_of_few(self, tokens: Iterable[str]) -> list[int]:
        """Added tokens are found without a table of the whole vocabulary."""
        id_of = self._engine.vocabulary.id_of
        return [self._id_of_stranger(token) if (id := id_of(token)) is None else id for token in tokens]

    @overload
    def convert_ids_to_tokens(self, ids: int, skip_special_tokens: bool = False) -> str: ...
    @overload
    def convert_ids_to_tokens(self, ids: Iterable[int], skip_special_tokens: bool = False) -> list[str]: ...
    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """An id with no token gives None."""
        tokens = self._engine.vocabulary.tokens
        if type(ids) is int:
            return tokens[ids] if 0 <= ids < len(tokens) else None
        if not getattr(ids, "ndim", not isinstance(ids, int)):
            return self.convert_ids_to_tokens(int(ids))
        return tokens_of(ids, tokens, frozenset(self.all_special_ids if skip_special_tokens else ()))

    def _convert_id_to_token(self, id: int) -> str | None:
        """transformers' stop strings call this."""
        return self._engine.vocabulary.token_of(int(id))

    def _existing_token(self, id: int) -> str:
        token = self.pipeline.added_tokens.get(operator.index(id)) or self._convert_id_to_token(id)
        if token is None:
            raise ValueError(f"no token has the id {id}")
        return str(token)

    def _name(self, role: str, token: Any) -> None:
        named = self._named | {role: None if token is None else _added_token(token, True).content}
        self._named = {name: text for name in (*ROLES, *named) if (text := named.get(name)) is not None}

    def _name_by_id(self, role: str, id: int | None) -> None:
        self._name(role, None if id is None else self._existing_token(id))

    def _named_id(self, role: str) -> int | None:
        token = self._named.get(role)
        return None if token is None else self.convert_tokens_to_ids(token)

    @property
    def SPECIAL_TOKENS_ATTRIBUTES(self) -> list[str]:
        return list(dict.fromkeys((*ROLES, *self._named)))

    @property
    def special_tokens_map(self) -> dict[str, str]:
        return dict(self._named)

    @property
    def extra_special_tokens(self) -> list[str]:
        return list(self._extra)

    @extra_special_tokens.setter
    def extra_special_tokens(self, tokens: Sequence[Any] | None) -> None:
        self._extra = tuple(token.content for token in _added_tokens(tokens, True))

    @property
    def extra_special_tokens_ids(self) -> list[int]:
        return self._ids_of_few(self._extra)

    @extra_special_tokens_ids.setter
    def extra_special_tokens_ids(self, ids: Iterable[int] | None) -> None:
        self._extra = () if ids is None else tuple(map(self._existing_token, ids))

    additional_special_tokens = extra_special_tokens
    additional_special_tokens_ids = extra_special_tokens_ids

    @property
    def all_special_tokens(self) -> list[str]:
        return list(dict.fromkeys((*self._named.values(), *self._extra)))

    @property
    def all_special_ids(self) -> list[int]:
        return self._ids_of_few(self.all_special_tokens)

    def get_sentinel_tokens(self) -> list[str]:
        """`<extra_id_0>`, `<extra_id_1>` and so on, as this tokenizer spells them."""
        vocabulary = self._engine.vocabulary
        found = {}
        for token in (*self._extra, *map(str, self.pipeline.added_tokens.values())):
            if (match := re.fullmatch(SENTINEL, token)) and vocabulary.id_of(token) is not None:
                found[int(match[1])] = token
        # The original mT5 has its sentinels only as pieces of the model.
        while vocabulary.id_of(token := f"▁<extra_id_{len(found)}>") is not None and len(found) not in found:
            found[len(found)] = token
        return [found[number] for number in sorted(found)]

    def get_sentinel_token_ids(self) -> list[int]:
        return self._ids_of_few(self.get_sentinel_tokens())

    @property
    def sentinel_ids(self) -> list[int]:
        """The ids of the sentinels, by their number."""
        return self.get_sentinel_token_ids()

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """Takes one or several, each a str or an AddedToken. Returns how many were new or changed flags."""
        is_single = isinstance(new_tokens, str) or hasattr(new_tokens, "content")
        tokens = _added_tokens([new_tokens] if is_single else new_tokens, special_tokens)
        with self._changing():
            pipeline = self.pipeline
            known = {token.content: token for token in pipeline.added_tokens.values()}
            changed = []
            for token in tokens:
                # A token that is special stays so.
                if token.content in known and known[token.content].special and not token.special:
                    token = replace(token, special=True)
                if token.content and known.get(token.content) != token:
                    known[token.content] = token
                    changed.append(token)
            if changed:
                model_ids = self._engine.vocabulary.model_ids_of([token.content for token in changed])
                self._engine = Engine(with_added_tokens(pipeline, changed, model_ids), self._engine)
        return len(changed)

    def add_special_tokens(
        self,
        special_tokens_dict: Mapping[str, Any],
        replace_extra_special_tokens: bool = True,
        replace_additional_special_tokens: bool = True,
    ) -> int:
        """Gives tokens their roles, such as "pad_token", and adds them. Returns what `add_tokens` does."""
        roles, extra, tokens = {}, self._extra, []
        for key, value in (special_tokens_dict or {}).items():
            if key in EXTRA_KEYS:
                given = _added_tokens(value, True)
                if given and replace_extra_special_tokens and replace_additional_special_tokens:
                    extra = ()
                given = [token for token in given if token.content not in extra]
                extra += tuple(token.content for token in given)
            elif key in ROLES or key in self._named:
                given = [_added_token(value, True)]
                roles[key] = value
            else:
                raise ValueError(f"{key!r} is not one of {', '.join((*ROLES, *EXTRA_KEYS))}")
            tokens += given
        count = self.add_tokens(tokens, special_tokens=True)
        self._extra = extra
        for role, token in roles.items():
            self._name(role, token)
        return count

    @staticmethod
    def _changing() -> RLock:
        """Keeps two threads that add tokens from losing each other's. A forked child gets its own."""
        return _LOCKS.setdefault(os.getpid(), RLock())


_LOCKS: dict[int, RLock] = {}


def _added_tokens(tokens: Iterable[Any] | None, special: bool) -> list[AddedToken]:
    # The order of a set changes from run to run, and the ids would change with it.
    if isinstance(tokens, str | set | frozenset | Mapping):
        raise TypeError(f"expected a list of tokens, not a {type(tokens).__name__}")
    return [] if tokens is None else [_added_token(token, special) for token in tokens]


def _added_token(token: Any, special: bool) -> AddedToken:
    if isinstance(token, str):
        token = AddedToken(str(token), special=special)
    elif isinstance(token, AddedToken):
        token = token.made_special() if special else token
    elif hasattr(token, "content") and hasattr(token, "single_word"):
        # transformers' own class. Only marking it special shows whether `normalized` was left to the default.
        token.special = token.special or special
        token = AddedToken(*(getattr(token, name) for name in AddedToken.__struct_fields__))
    else:
        raise TypeError(f"a token must be a str or an AddedToken, not {type(token).__name__}")
    token.content.encode()
    return token
