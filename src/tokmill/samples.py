"""Sorts out the shapes in which a call takes its texts."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

SHAPES = (
    "a text must be a str, and a batch a list of str or of pairs; "
    "with is_split_into_words=True, each text is a list of str"
)


class Texts(NamedTuple):
    """One side of a batch. With `word_counts`, the strings are words, and each text has so many of them."""

    strings: list[str]
    word_counts: list[int] | None


class Samples(NamedTuple):
    first: Texts
    second: Texts | None
    batched: bool


def gather(text: Any, text_pair: Any, split_into_words: bool) -> Samples:
    """Copies the lists, because a result reads them again when it is asked for alignment."""
    firsts: list[Any]
    if isinstance(text, str) and not split_into_words:
        firsts, batched = [text], False
    else:
        firsts = _listed(text)
        batched = not split_into_words or (bool(firsts) and not isinstance(firsts[0], str))
        firsts = firsts if batched else [firsts]
    seconds = None
    if text_pair is not None:
        if batched and isinstance(text_pair, str):
            raise TypeError("with a batch of texts, text_pair must be a list of the same length")
        seconds = _listed(text_pair) if batched else [text_pair]
        if len(seconds) != len(firsts):
            raise ValueError(f"there are {len(firsts)} texts but {len(seconds)} second texts")
    elif batched and firsts and _is_pair(firsts[0], split_into_words):
        if not all(_is_pair(pair, split_into_words) for pair in firsts):
            raise TypeError("a batch must hold either only pairs or only single texts")
        firsts, seconds = map(list, zip(*firsts, strict=True))
    second = None if seconds is None else _texts(seconds, split_into_words)
    return Samples(_texts(firsts, split_into_words), second, batched)


def _listed(texts: Any) -> list[Any]:
    if type(texts) is not list and (
        isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable)
    ):
        raise TypeError(f"got a {type(texts).__name__}, but {SHAPES}")
    return list(texts)


def _is_pair(sample: Any, split_into_words: bool) -> bool:
    if not isinstance(sample, list | tuple) or len(sample) != 2:
        return False
    return not (split_into_words and isinstance(sample[0], str))


def _texts(texts: list[Any], split_into_words: bool) -> Texts:
    word_counts = None
    if split_into_words:
        texts = list(map(_listed, texts))
        texts, word_counts = list(chain.from_iterable(texts)), list(map(len, texts))
    for kind in set(map(type, texts)):
        if not issubclass(kind, str):
            place = list(map(type, texts)).index(kind)
            raise TypeError(
                f"{'word' if split_into_words else 'text'} {place} has the type {kind.__name__}, but {SHAPES}"
            )
    return Texts(texts, word_counts)
