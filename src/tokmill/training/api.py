"""The two ways to train: from a model type, or like an existing tokenizer."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.spec import AddedToken
from tokmill.tokenizer import Tokenizer
from tokmill.training.blueprint import Blueprint
from tokmill.training.counting import count_words
from tokmill.training.defaults import SpecialTokens, default_blueprint
from tokmill.training.learning import learn, room_left
from tokmill.training.like import MODEL_OPTIONS, blueprint_like
from tokmill.training.options import Options
from tokmill.training.progress import track
from tokmill.training.report import HeldBack

Texts = Iterable[str | Iterable[str]]


def train(
    texts: Texts,
    model: str = "bpe",
    vocab_size: int = 32_000,
    *,
    special_tokens: SpecialTokens | None = None,
    sentinels: int = 0,
    byte_level: bool | None = None,
    byte_fallback: bool | None = None,
    add_bos_token: bool = False,
    add_eos_token: bool = False,
    **options: Any,
) -> Tokenizer:
    """Learns a "bpe", "unigram" or "wordpiece" tokenizer of `vocab_size` tokens, special ones included.

    `texts` yields texts or batches of them, and is read once. `options` are the fields of `Options`.
    """
    blueprint = default_blueprint(
        model, special_tokens, sentinels, byte_level, byte_fallback, add_bos_token, add_eos_token
    )
    return _train(blueprint, texts, None, Options(vocab_size=vocab_size, **options))


def train_like(
    tokenizer: Tokenizer,
    text_iterator: Texts,
    vocab_size: int,
    length: int | None = None,
    new_special_tokens: Iterable[str | AddedToken] | None = None,
    special_tokens_map: Mapping[str, str] | None = None,
    **options: Any,
) -> Tokenizer:
    """Learns a tokenizer with the pipeline, template, special tokens and sentinel layout of `tokenizer`.

    `length` is the number of texts, for the progress bar. `special_tokens_map` renames special tokens.
    As in transformers, a corpus that is too small gives a smaller vocabulary.
    """
    if isinstance(new_special_tokens, str):
        raise TypeError(f"new_special_tokens must be a list. For one token, pass [{new_special_tokens!r}].")
    model_options = {name: options.pop(name) for name in MODEL_OPTIONS if name in options}
    if "max_token_length" in options:  # What transformers calls it for BPE.
        options["max_piece_length"] = options.pop("max_token_length")
    blueprint = blueprint_like(
        tokenizer.pipeline,
        tokenizer.settings,
        tokenizer.convert_ids_to_tokens(list(tokenizer.sentinel_ids)),
        new_special_tokens or (),
        special_tokens_map or {},
        model_options,
    )
    options.setdefault("allow_smaller", True)
    return _train(blueprint, text_iterator, length, Options(vocab_size=vocab_size, **options))


def _train(blueprint: Blueprint, texts: Texts, length: int | None, options: Options) -> Tokenizer:
    if isinstance(texts, str | bytes | Mapping):
        raise TypeError(
            f"the texts must be an iterable of str, such as a list, not one {type(texts).__name__}"
        )
    # A size that no corpus could meet is refused before the corpus is read.
    if blueprint.byte_level:
        room_left(blueprint, list(ALPHABET), options)

    if length is None and isinstance(texts, Sequence) and texts and isinstance(texts[0], str):
        length = len(texts)
    stream = track(_flatten(texts), "Counting words", options.show_progress and options.show_counting, length)
    held_back = HeldBack(options.hold_back)
    words = count_words(blueprint.pipeline, held_back.sift(stream) if options.hold_back else stream)
    tokenizer = Tokenizer(learn(blueprint, words, options), blueprint.settings)
    if options.hold_back:
        print(held_back.describe(tokenizer), file=sys.stderr)
    return tokenizer


def _flatten(texts: Texts) -> Iterator[str]:
    for number, item in enumerate(texts):
        is_batch = not isinstance(item, (str, bytes, Mapping)) and isinstance(item, Iterable)
        for text in item if is_batch else (item,):
            if hasattr(text, "as_py"):  # An entry of an Arrow array.
                text = text.as_py()
            if not isinstance(text, str):
                raise TypeError(
                    f"item {number} of the texts must be a str or a list of str, not {type(text).__name__}"
                )
            yield text
