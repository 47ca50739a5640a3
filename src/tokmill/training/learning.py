"""From counted words to a finished pipeline, by the trainer that the model's type calls for."""

import warnings
from itertools import pairwise

from tokmill.spec import Pipeline
from tokmill.spec.models import Unigram, WordLevel
from tokmill.training.alphabet import affixes, choose_alphabet
from tokmill.training.blueprint import Blueprint
from tokmill.training.bpe import learn_merges
from tokmill.training.corpus import Corpus, Words
from tokmill.training.lattice import LONGEST_RUN
from tokmill.training.options import Options
from tokmill.training.unigram import learn_pieces


def learn(blueprint: Blueprint, words: Words, options: Options) -> Pipeline:
    if not len(words.counts):
        raise ValueError("The corpus is empty: it has no text to learn from.")
    model = blueprint.pipeline.model
    merges: list[tuple[str, str]] = []
    if isinstance(model, WordLevel):
        learned = dict.fromkeys(_commonest(blueprint, words, options), 0.0)
    else:
        corpus = Corpus(words, LONGEST_RUN if isinstance(model, Unigram) else None)
        alphabet, symbols = choose_alphabet(corpus.count_letters(), model, blueprint.byte_level, options)
        corpus.relabel(symbols)
        wanted = room_left(blueprint, alphabet, options)
        if isinstance(model, Unigram):
            learned = learn_pieces(corpus, alphabet, wanted, blueprint.is_reserved, options)
        else:
            tokens, merges = learn_merges(
                corpus, alphabet, wanted, affixes(model)[0], blueprint.is_reserved, options
            )
            learned = dict.fromkeys(tokens, 0.0)

    size = len(learned.keys() | blueprint.fixed.keys())
    if size < options.vocab_size:
        fault = f"The corpus is too small for {options.vocab_size} tokens: it yields only {size}."
        if not options.allow_smaller:
            lower = "vocabulary size or minimum frequency" if options.min_frequency > 1 else "vocabulary size"
            raise ValueError(
                f"{fault} Add text, lower the {lower}, or pass --allow-smaller (allow_smaller=True)."
            )
        warnings.warn(fault, stacklevel=4)
    return blueprint.complete(learned, merges)


def room_left(blueprint: Blueprint, alphabet: list[str], options: Options) -> int:
    """How many tokens are to be learned."""
    least = len(blueprint.fixed.keys() | alphabet)
    if options.vocab_size < least:
        advice = "" if blueprint.byte_level or not alphabet else ", or lower the character coverage"
        raise ValueError(
            f"A vocabulary size of {options.vocab_size} is too small: the alphabet has {len(alphabet)} "
            f"tokens, and there are {least - len(alphabet)} special and byte tokens. "
            f"Ask for at least {least}{advice}."
        )
    return options.vocab_size - least


def _commonest(blueprint: Blueprint, words: Words, options: Options) -> list[str]:
    text = words.text.tobytes()
    ranked = []
    for (start, end), count in zip(pairwise(words.bounds.tolist()), words.counts.tolist(), strict=True):
        word = text[start:end].decode()
        if count >= options.min_frequency and word not in blueprint.fixed:
            ranked.append((-count, word))
    return [word for _, word in sorted(ranked)[: room_left(blueprint, [], options)]]
