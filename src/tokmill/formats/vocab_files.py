"""Reads vocab.json with merges.txt, and vocab.txt."""

from collections.abc import Collection
from itertools import count, repeat

from msgspec.structs import replace

from tokmill.errors import LoadError
from tokmill.formats.files import FETCH_AGAIN, read_json, read_text
from tokmill.formats.tokenizer_json import Id
from tokmill.spec.models import BPE

# Unicode's White_Space. Python's own idea of it has four more characters.
_WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)


def read_bpe(vocab_path: str, merges_path: str, blank: BPE, added: Collection[str]) -> BPE:
    """`blank` has the model's options, and `added` are the tokens that need no merge."""
    vocab: dict[str, int] = read_json(vocab_path, dict[str, Id])
    lines = list(map(str.strip, read_text(merges_path).split("\n"), repeat(" \r")))
    start = int(lines[0].startswith("#version"))
    merges = list(filter(None, lines[start:]))
    if set(map(str.count, merges, repeat(" "))) - {1}:
        number, line = next(
            (n, line) for n, line in enumerate(lines) if n >= start and line and line.count(" ") != 1
        )
        hint = f". If the file was cut short there: {FETCH_AGAIN.lower()}" if line is merges[-1] else ""
        raise LoadError(
            f"{merges_path}: line {number + 1} is {line!r:.60}, not two tokens with a space between{hint}"
        )
    if lost := _lost_merges(vocab, merges, blank.end_of_word_suffix or "", added):
        raise LoadError(
            f"{merges_path}: it is cut short or belongs to another vocabulary: no merge builds {lost[0]!r}, "
            f"which is in vocab.json ({len(lost):,} such tokens). {FETCH_AGAIN}"
        )
    return replace(blank, vocab=vocab, merges=merges)


def _lost_merges(vocab: dict[str, int], merges: list[str], suffix: str, added: Collection[str]) -> list[str]:
    """The tokens that only lack their own merge. The first line lost from a file always leaves one.

    Real vocabularies also have tokens that no merge builds, but those are markers, not two tokens joined.
    """
    unbuilt = vocab.keys() - map(str.replace, merges, repeat(" "), repeat(""))
    unbuilt = {token for token in unbuilt if len(token.removesuffix(suffix)) > 1}

    def is_built(token: str) -> bool:
        return token in vocab and token not in unbuilt

    lost = [
        token
        for token in unbuilt.difference(added)
        if len(token) < 256
        and token[0] + token.removesuffix(suffix)[-1] not in ("<>", "[]")
        and any(is_built(token[:cut]) and is_built(token[cut:]) for cut in range(1, len(token)))
    ]
    return sorted(lost, key=vocab.__getitem__)


def read_word_list(path: str, model_size: object, added: Collection[str]) -> dict[str, int]:
    """Ids are line numbers. `model_size` is config.json's vocab_size."""
    text = read_text(path)
    lines = text.rstrip(" \t\r\n").split("\n")
    vocab = dict(zip(map(str.rstrip, lines, repeat(_WHITESPACE)), count()))
    size = len(lines) + sum(token not in vocab for token in added)
    if isinstance(model_size, int) and size < model_size:
        # Real models have spare rows: a few to round their size up, and in some over a third.
        rounded_up = model_size % 8 == 0 and model_size - size < min(128, model_size // 50)
        if 5 * size < 3 * model_size or not (text.endswith("\n") or rounded_up):
            raise LoadError(
                f"{path}: it seems cut short: it has {len(lines):,} tokens, and config.json says "
                f"{model_size:,}. {FETCH_AGAIN}, or pass vocab_size={size} if it is whole"
            )
    return vocab
