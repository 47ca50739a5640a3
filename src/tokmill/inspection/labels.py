"""Tokens as a reader should see them, with nothing invisible and nothing that a terminal would obey."""

import unicodedata
from typing import Literal

from msgspec import Struct

from tokmill.alignment import Encoding
from tokmill.engine.decoding.spelling import is_byte_piece
from tokmill.engine.engine import Engine
from tokmill.spec import decoders
from tokmill.spec.models import Bytes, Unigram

Kind = Literal["plain", "special", "partial", "unknown"]

_SIGNS = {" ": "␣", "\n": "↵", "\t": "⇥"}
# Letters and marks that draw nothing: Hangul fillers, the grapheme joiner and the blank Braille cell.
_BLANKS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


class Label(Struct, frozen=True):
    """A token, or a piece of text that has no id yet."""

    text: str
    kind: Kind = "plain"
    id: int | None = None


def visible(text: str) -> str:
    """`a b\\x1b` gives `a␣b⟨U+001B⟩`. A stray byte, as `surrogateescape` has it, gives `⟨F0⟩`."""
    shown = "".join(map(_visible_character, text))
    # A mark would otherwise sit on the token before it.
    return f"◌{shown}" if shown and unicodedata.category(shown[0]).startswith("M") else shown


def _visible_character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if "\udc80" <= character <= "\udcff":
        return f"⟨{ord(character) - 0xDC00:02X}⟩"
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    if not character.isprintable() or is_selector or character in _BLANKS or character in _SIGNS.values():
        return f"⟨U+{ord(character):04X}⟩"
    return character


def unknown_id(engine: Engine) -> int | None:
    """The id that the model gives to text it cannot spell. A config's `unk_token` may never be used."""
    model = engine.pipeline.model
    if isinstance(model, Unigram):
        return model.unk_id
    token = getattr(model, "unk_token", None)
    return None if token is None else engine.vocabulary.id_of(token)


def labels_of(
    encoding: Encoding, engine: Engine | None, text: str | None = None, limit: int | None = None
) -> list[Label]:
    """Without the engine, tokens keep their spelling. With the text, an unknown token shows what it hides."""
    rows = list(zip(encoding.ids[:limit], encoding.tokens, encoding.sequence_ids, strict=False))
    if engine is None:
        return [Label(visible(token), "special" if side is None else "plain", id) for id, token, side in rows]
    pipeline, unknown = engine.pipeline, unknown_id(engine)
    spells_bytes = isinstance(pipeline.model, Bytes) or any(
        isinstance(step, decoders.ByteLevel) for step in pipeline.decoders or ()
    )
    labels = []
    for (id, token, side), (start, end) in zip(rows, encoding.offsets, strict=False):
        kind: Kind = "plain"
        if id == unknown and side is not None:
            name, hidden = engine.vocabulary.token_of(id), token if text is None else text[start:end]
            kind, token = ("special", token) if hidden.strip() == name else ("unknown", f"{name}({hidden})")
        elif side is None or id in pipeline.added_tokens:
            kind = "special"
        elif spells_bytes or is_byte_piece(token):
            token = engine.decoder.token_bytes(id).decode(errors="surrogateescape")
            kind = "partial" if any("\udc80" <= character <= "\udcff" for character in token) else "plain"
        labels.append(Label(visible(token), kind, id))
    return labels
