"""The compiled trainers, on plain word counts, against naive versions of themselves."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokmill.spec.models import BPE
from tokmill.training import unigram
from tokmill.training.alphabet import choose_alphabet
from tokmill.training.bpe import learn_merges
from tokmill.training.corpus import Corpus, Words
from tokmill.training.lattice import LONGEST_RUN, UNIT, Lattice
from tokmill.training.options import Options
from tokmill.training.seeds import find_seeds

PLAIN = BPE({}, [])
quick = settings(max_examples=200, deadline=None, derandomize=True)


def word_counts(letters="abé🦙", most=1 << 40):
    counts = st.integers(1, 6) | st.integers(1, most)
    return st.dictionaries(st.text(letters, min_size=1, max_size=14), counts, min_size=1, max_size=15)


def corpus_of(counts, model=PLAIN, longest_run=None):
    spelled = [word.encode() for word in counts]
    words = Words(
        np.frombuffer(bytearray(b"".join(spelled)), np.uint8),
        np.cumsum([0, *map(len, spelled)]),
        np.array(list(counts.values()), np.uint64),
    )
    corpus = Corpus(words, longest_run)
    alphabet, symbols = choose_alphabet(corpus.count_letters(), model, False, Options(vocab_size=1))
    corpus.relabel(symbols)
    return corpus, alphabet


def naive_merges(counts, alphabet, wanted, least, longest, prefix, suffix, reserved):
    """Counts every pair anew for every merge."""
    tokens, lengths, merges = list(alphabet), dict.fromkeys(alphabet, 1), []
    words = [
        ([prefix * (at > 0) + char + suffix * (at == len(word) - 1) for at, char in enumerate(word)], count)
        for word, count in counts.items()
    ]
    while len(merges) < wanted:
        pairs = Counter()
        for word, count in words:
            for pair in pairwise(word):
                pairs[pair] += count
        allowed = [
            (-count, tokens.index(left), tokens.index(right), left, right)
            for (left, right), count in pairs.items()
            if count >= least
            and lengths[left] + lengths[right] <= longest
            and left + right[len(prefix) :] not in (*tokens, *reserved)
        ]
        if not allowed:
            break
        *_, left, right = min(allowed)
        tokens.append(left + right[len(prefix) :])
        lengths[tokens[-1]] = lengths[left] + lengths[right]
        merges.append((left, right))
        for word, _ in words:
            for at in range(len(word)):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = [tokens[-1]]
    return tokens, merges


@quick
@given(
    word_counts() | word_counts("ab") | word_counts("a#"),
    st.integers(0, 60),
    st.sampled_from([1, 1, 2, 7]),
    st.sampled_from([1, 3, 99, 99]),
    st.sampled_from(["", "##"]),
    st.sampled_from(["", "", "</w>", "#"]),
    st.sampled_from([(), ("ab", "aaa")]),
)
def test_merges_equal_those_of_a_naive_trainer(counts, wanted, least, longest, prefix, suffix, reserved):
    corpus, alphabet = corpus_of(
        counts, BPE({}, [], continuing_subword_prefix=prefix, end_of_word_suffix=suffix)
    )
    options = Options(vocab_size=1, min_frequency=least, max_piece_length=longest)
    learned = learn_merges(corpus, alphabet, wanted, prefix, reserved.__contains__, options)
    assert learned == naive_merges(counts, alphabet, wanted, least, longest, prefix, suffix, reserved)


def spellings(corpus, alphabet, pieces):
    return [corpus.spell(start, length, alphabet) for _, _, length, start in pieces.tolist()]


def substring_counts(counts, longest):
    found = Counter()
    for word, count in counts.items():
        for start in range(len(word)):
            for end in range(start + 1, min(len(word), start + longest) + 1):
                found[word[start:end]] += count
    return found


@quick
@given(word_counts(), st.integers(1, 5), st.integers(1, 8))
def test_seeds_are_the_frequent_substrings(counts, least, longest):
    corpus, alphabet = corpus_of(counts)
    pieces, _ = find_seeds(corpus, len(alphabet), [least] * (longest - 1), False)
    frequent = [
        item for item in substring_counts(counts, longest).items() if item[1] >= least or len(item[0]) == 1
    ]
    assert list(zip(spellings(corpus, alphabet, pieces), pieces["count"], strict=True))[1:] == sorted(
        frequent
    )


@quick
@given(word_counts())
def test_maximal_seeds_are_those_that_no_longer_one_matches_in_count(counts):
    corpus, alphabet = corpus_of(counts)
    pieces, _ = find_seeds(corpus, len(alphabet), [1] * 15, True)
    found = substring_counts(counts, 16)
    matched = {
        part
        for text in found
        for part in (text[1:], text[:-1])
        if len(part) > 1 and found[part] == found[text]
    }
    assert spellings(corpus, alphabet, pieces)[1:] == sorted(found.keys() - matched)


def segmentations(word, pieces):
    if not word:
        yield []
    for end in range(1, len(word) + 1):
        if word[:end] in pieces:
            yield from ([word[:end], *rest] for rest in segmentations(word[end:], pieces))


@settings(quick, max_examples=60)
@given(word_counts("abc", most=1000), st.randoms(use_true_random=False), st.integers(1, 5))
def test_expected_counts_equal_a_sum_over_all_segmentations(counts, rng, parts):
    corpus, alphabet = corpus_of(counts)
    lattice = Lattice(corpus, *find_seeds(corpus, len(alphabet), [1] * 3, False))
    rng = random.Random(rng.random())
    lattice.keep(np.array([length < 2 or rng.random() < 0.5 for length in lattice.pieces["length"]]))
    pieces = {piece: rng.uniform(0.001, 0.1) for piece in spellings(corpus, alphabet, lattice.pieces)}
    lattice.weigh(np.array(list(pieces.values())))

    def likelihood(cut):
        return math.prod(pieces[piece] for piece in cut)

    expected = dict.fromkeys(pieces, 0.0)
    for word, count in counts.items():
        cuts = list(segmentations(word, pieces))
        total = sum(map(likelihood, cuts))
        for cut in cuts:
            for piece in cut:
                expected[piece] += count * likelihood(cut) / total
    in_parts = sum(lattice.expect(part, parts) for part in range(parts))
    assert in_parts.tolist() == lattice.expect(0, 1).tolist()
    assert in_parts / UNIT == pytest.approx(list(expected.values()), abs=0.01)
    for piece, size in zip(pieces, lattice.substitute_sizes(), strict=True):
        if len(piece) > 1:
            assert size == len(max(segmentations(piece, pieces.keys() - {piece}), key=likelihood))


@pytest.mark.parametrize("longest", [16, 900])
def test_a_long_unlikely_word_neither_underflows_nor_overflows(longest):
    word = "".join(random.Random(0).choices([chr(code) for code in range(0x4E00, 0x5600)], k=3000))
    corpus, alphabet = corpus_of({word: 3}, longest_run=LONGEST_RUN)
    lattice = Lattice(corpus, *find_seeds(corpus, len(alphabet), [2] * (longest - 1), True))
    lattice.weigh(np.full(len(lattice.pieces), 1e-12))
    characters = lattice.expect(0, 1) / UNIT @ lattice.pieces["length"]
    assert characters == pytest.approx(3 * len(word), rel=0.01)


def test_unigram_finds_the_parts_that_words_are_made_of():
    rng = random.Random(0)
    parts = {"".join(rng.choices("abcdefghijklmnop", k=rng.randint(4, 6))) for _ in range(60)}
    counts = Counter("".join(rng.choices(sorted(parts), k=3)) for _ in range(3000))
    corpus, alphabet = corpus_of(counts)
    scores = unigram.learn_pieces(corpus, alphabet, len(parts), lambda piece: False, Options(vocab_size=1))
    assert scores.keys() == parts | set(alphabet)
    assert sum(map(math.exp, scores.values())) == pytest.approx(1, abs=1e-3)
    assert all((score * 2**20).is_integer() for score in scores.values())


@settings(quick, max_examples=60)
@given(word_counts(), st.integers(0, 40))
def test_unigram_fills_its_size_whatever_the_order_of_the_words(counts, wanted):
    def learn(counts):
        return unigram.learn_pieces(*corpus_of(counts), wanted, "ab".__eq__, Options(vocab_size=1))

    scores = learn(counts)
    available = {text for text in substring_counts(counts, 16) if len(text) > 1} - {"ab"}
    assert len(scores.keys() & available) == min(wanted, len(available))
    assert "ab" not in scores
    assert list(scores.items()) == list(learn(dict(reversed(counts.items()))).items())
