"""The half of a Tokenizer that deals with its vocabulary and special tokens."""

import os
import re
from _thread import RLock
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

from msgspec.structs import replace

from tokmill.engine.engine import Engine
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.spec import ROLES, AddedToken, Pipeline
from tokmill.spec.models import Bytes

SENTINEL = r"▁?<extra_id_(\d+)>"
EXTRA_KEYS = ("additional_special_tokens", "extra_special_tokens")


class _Named:
    """The attribute for a special token's text."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.role = name.removesuffix("_id")

    def __get__(self, tokens: "Tokens | None", owner: type) -> Any:
        return self if tokens is None else tokens._named.get(self.role)

    def __set__(self, tokens: "Tokens", token: Any) -> None:
        tokens._name(self.role, token)


class _NamedId(_Named):
    """The attribute for its id."""

    def __get__(self, tokens: "Tokens | None", owner: type) -> Any:
        return self if tokens is None else tokens._named_id(self.role)

    def __set__(self, tokens: "Tokens", id: Any) -> None:
        tokens._name(self.role, None if id is None else tokens._existing_token(id))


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

    vocab = property(get_vocab)
    added_tokens_encoder = property(get_added_vocab)

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        return dict(self.pipeline.added_tokens)

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int: ...
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int]: ...
    def convert_tokens_to_ids(self, tokens: Any) -> Any:
        """A token that is not in the vocabulary gets the unknown token's id, or None."""
        if isinstance(tokens, str | AddedToken):
            return self.convert_tokens_to_ids([str(tokens)])[0]
        vocabulary = self._engine.vocabulary
        ids = list(map(vocabulary.id_of, tokens))
        if None not in ids or isinstance(self.pipeline.model, Bytes):
            return ids
        unknown = vocabulary.id_of(self._named.get("unk_token", ""))
        return [unknown if id is None else id for id in ids]

    @overload
    def convert_ids_to_tokens(self, ids: int, skip_special_tokens: bool = False) -> str: ...
    @overload
    def convert_ids_to_tokens(self, ids: Iterable[int], skip_special_tokens: bool = False) -> list[str]: ...
    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """An id with no token gives None."""
        vocabulary = self._engine.vocabulary
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return vocabulary.token_of(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        tokens = vocabulary.tokens
        bound = len(tokens)
        return [tokens[id] if 0 <= id < bound else None for id in ids if id not in skipped]

    def _convert_id_to_token(self, id: int) -> str | None:
        """transformers' stop strings call this."""
        return self._engine.vocabulary.token_of(int(id))

    def _existing_token(self, id: int) -> str:
        token = self.pipeline.added_tokens.get(int(id)) or self._convert_id_to_token(id)
        if token is None:
            raise ValueError(f"no token has the id {id}")
        return str(token)

    def _name(self, role: str, token: Any) -> None:
        named = self._named | {role: None if token is None else _added_token(token, True).content}
        self._named = {name: text for name in (*ROLES, *named) if (text := named.get(name)) is not None}

    def _named_id(self, role: str) -> int | None:
        token = self._named.get(role)
        if token is None:
            return None
        id = self._engine.vocabulary.id_of(token)
        return self.convert_tokens_to_ids(token) if id is None else id

    @property
    def special_tokens_map(self) -> dict[str, str]:
        return dict(self._named)

    @property
    def extra_special_tokens(self) -> list[str]:
        return list(self._extra)

    @extra_special_tokens.setter
    def extra_special_tokens(self, tokens: Sequence[Any] | None) -> None:
        self._extra = tuple(token.content for token in _added_tokens(tokens or (), True))

    @property
    def extra_special_tokens_ids(self) -> list[int]:
        return self.convert_tokens_to_ids(self._extra)

    additional_special_tokens = extra_special_tokens
    additional_special_tokens_ids = extra_special_tokens_ids

    @property
    def all_special_tokens(self) -> list[str]:
        return list(dict.fromkeys((*self._named.values(), *self._extra)))

    @property
    def all_special_ids(self) -> list[int]:
        return self.convert_tokens_to_ids(self.all_special_tokens)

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
        return self.convert_tokens_to_ids(self.get_sentinel_tokens())

    sentinel_ids = property(get_sentinel_token_ids, doc="The ids of the sentinels, by their number.")

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """Takes one or several, each a str or an AddedToken. Returns how many were new or had other flags."""
        is_single = isinstance(new_tokens, str) or hasattr(new_tokens, "content")
        tokens = _added_tokens([new_tokens] if is_single else new_tokens or (), special_tokens)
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
                self._engine = Engine(with_added_tokens(pipeline, changed), self._engine)
        return len(changed)

    def add_special_tokens(
        self,
        special_tokens_dict: Mapping[str, Any],
        replace_extra_special_tokens: bool = True,
        replace_additional_special_tokens: bool = True,
    ) -> int:
        """Gives tokens their roles, such as "pad_token", and adds them. Returns what `add_tokens` does."""
        roles, extra, tokens = {}, self._extra, []
        for key, value in special_tokens_dict.items():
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
        """Keeps two threads that add tokens from losing each other's. A forked child gets a lock of its own."""
        return _LOCKS.setdefault(os.getpid(), RLock())


_LOCKS: dict[int, RLock] = {}


def _added_tokens(tokens: Iterable[Any], special: bool) -> list[AddedToken]:
    if isinstance(tokens, str):
        raise TypeError(f"expected a list of tokens, not the single text {tokens!r}")
    return [_added_token(token, special) for token in tokens]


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
