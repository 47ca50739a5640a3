"""Vocabularies that no trainer would make, and words at the sizes where a model changes its method."""

import json
import random

import pytest
from awkward_text import SCALE
from tokenizers import Tokenizer, models, pre_tokenizers

import tokmill
from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.formats.tokenizer_json import parse

CHARS = "ab éñ中丸乸\U0001f600"
EDGE_SIZES = [31, 32, 33, 34, 63, 64, 65, 1023, 1024, 1025, 1026]


def letters_of(text):
    return "".join(ALPHABET[byte] for byte in text.encode())


def texts_of(rng, chars, count, most=10):
    return ["".join(rng.choices(chars, k=rng.randrange(most))) for _ in range(count)]


def twin_of(reference):
    return tokmill.Tokenizer(parse(reference.to_str().encode()))


def assert_same(reference, texts, offsets=True, twin=None):
    twin, expected = twin or twin_of(reference), reference.encode_batch(texts)
    result = twin(texts)
    for text, ids, mine, theirs in zip(texts, result["input_ids"], result.encodings, expected, strict=True):
        assert ids == theirs.ids, text
        assert (mine.ids, mine.word_ids, mine.tokens) == (theirs.ids, theirs.word_ids, theirs.tokens), text
        assert not offsets or mine.offsets == theirs.offsets, text


def random_merges(rng, spellings, count, prefix=""):
    """Joins neighbours in lists of symbols, so that the merges occur. A token may come of several."""
    merges = {}
    for _ in range(count):
        symbols = list(rng.choice(spellings))
        for _ in range(min(rng.randrange(1, 6), len(symbols) - 1)):
            at = rng.randrange(len(symbols) - 1)
            left, right = symbols[at : at + 2]
            symbols[at : at + 2] = [merges.setdefault((left, right), left + right[len(prefix) :])]
    pairs = list(merges)
    order = rng.random()
    if order < 0.7:
        rng.shuffle(pairs)
    if order < 0.4:
        # As in a trained model, short tokens mostly come first.
        pairs.sort(key=lambda pair: len(merges[pair]) + 2 * rng.random())
    return pairs, list(merges.values())


def numbered(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    rng.shuffle(tokens)
    return {token: id for id, token in enumerate(tokens)}


def byte_level_reference(rng, chars, fillers=0):
    """Also says whether it has every byte."""
    missing = rng.choice(letters_of("".join(chars))) if rng.random() < 0.25 else ""
    samples = [letters_of(text).replace(missing, "") for text in texts_of(rng, chars, 30, 4) + chars]
    samples += [rng.choice(samples) + ALPHABET[byte] + rng.choice(samples) for byte in (0xFE, 0xFF)]
    merges, made = random_merges(rng, samples, rng.choice([4, 12, 40]))
    unused = [(left, right) for left in ALPHABET for right in ALPHABET] if fillers else []
    unused = [pair for pair in unused if not set(pair) & set(letters_of("".join(chars)))][:fillers]
    unreached = [letters_of(text) for text in texts_of(rng, chars, rng.choice([0, 3]), 4) if text]
    tokens = [*ALPHABET, *made, *map("".join, unused), *unreached]
    vocab = numbered(rng, [token for token in tokens if token != missing])
    reference = Tokenizer(models.BPE(vocab, unused + merges, ignore_merges=rng.random() < 0.4))
    reference.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=rng.random() < 0.5)
    return reference, not missing


@pytest.mark.parametrize("seed", range(120 * SCALE))
def test_bytes_join_as_merging_would_join_them(seed):
    rng = random.Random(seed)
    chars = rng.sample(CHARS, rng.choice([2, 3, 4]))
    reference, has_all_bytes = byte_level_reference(rng, chars)
    assert_same(reference, texts_of(rng, chars, 120), offsets=has_all_bytes)


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_ranks_around_the_last_that_has_a_priority(seed):
    rng = random.Random(seed)
    chars = rng.sample(CHARS, 3)
    reference, has_all_bytes = byte_level_reference(rng, chars, fillers=32_766 - rng.randrange(12))
    assert_same(reference, texts_of(rng, chars, 300), offsets=has_all_bytes)


@pytest.mark.parametrize("seed", range(20 * SCALE))
def test_no_byte_joins_into_a_hidden_token(seed):
    rng = random.Random(seed)
    merges, made = random_merges(rng, ["<>", *texts_of(rng, "<>a", 10, 5)], 20)
    vocab = numbered(rng, [*ALPHABET, *made, "<>"])
    reference = Tokenizer(models.BPE(vocab, [pair for pair in merges if pair != ("<", ">")]))
    hiding = Tokenizer(models.BPE(vocab, list(dict.fromkeys([("<", ">"), *merges]))))
    reference.pre_tokenizer = hiding.pre_tokenizer = pre_tokenizers.ByteLevel(False)
    hiding.add_special_tokens(["<>"])
    twin = twin_of(hiding)
    twin.split_special_tokens = True
    assert_same(reference, texts_of(rng, "<>a", 100), twin=twin)


@pytest.mark.parametrize("seed", range(24 * SCALE))
def test_words_at_the_sizes_of_lanes_and_tournaments(seed):
    rng = random.Random(seed)
    chars = rng.sample("abé中", rng.choice([1, 2, 3]))
    prefix, suffix = rng.choice(["", "", "##"]), rng.choice(["", "", "</w>"])

    def symbols(word):
        return [prefix * (at > 0) + char + suffix * (at == len(word) - 1) for at, char in enumerate(word)]

    spellings = [symbols(word) for word in texts_of(rng, chars, 30, 8)]
    merges, made = random_merges(rng, spellings, 30, prefix)
    alphabet = [start + char + end for char in chars for start in ("", prefix) for end in ("", suffix)]
    fallback = rng.random() < 0.3
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256 * fallback)]
    vocab = numbered(rng, [*alphabet, *made, *byte_tokens, "<unk>"])
    options = {"unk_token": "<unk>"} if rng.random() < 0.7 else {}
    options |= {"continuing_subword_prefix": prefix} if prefix else {}
    options |= {"end_of_word_suffix": suffix} if suffix else {}
    # So little dropout drops nothing, but gives every word a tournament.
    options |= {"dropout": 1e-30} if rng.random() < 0.25 else {}
    reference = Tokenizer(
        models.BPE(vocab, merges, byte_fallback=fallback, fuse_unk=rng.random() < 0.5, **options)
    )
    reference.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    sizes = [*EDGE_SIZES, *[32_768 + seed // 8 % 3] * (seed % 8 == 0)]
    words = ["".join(rng.choices(chars, k=size)) for size in sizes]
    words += [*texts_of(rng, [*chars, "ß"], 40, 40), "ß", "ß" * 33]
    rng.shuffle(words)
    comparable = not (prefix or suffix) if fallback else "unk_token" in options
    assert_same(reference, [" ".join(words)], offsets=comparable)


@pytest.mark.parametrize("seed", range(30 * SCALE))
def test_unigram_tokens_cross_the_ends_of_windows(seed):
    rng = random.Random(seed)
    chars = rng.sample("abé中\U0001f600", 3)
    long = "".join(rng.choices(chars, k=rng.choice([40, 1100])))
    pieces = dict.fromkeys(filter(None, [*chars[: rng.choice([2, 3])], *texts_of(rng, chars, 20, 6), long]))
    # With a step of 2**-30, words are not cut.
    step = rng.choice([1, 2**-30])
    vocab = [("<unk>", 0.0), *[(piece, -rng.randrange(1, 5) - step) for piece in pieces]]
    reference = Tokenizer(models.Unigram(vocab, 0, False))
    reference.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words = ["a" * size + long + text for size in range(1020, 1026) for text in texts_of(rng, chars, 1)]
    assert_same(reference, [*words, " ".join(texts_of(rng, [*chars, "ß"], 400, 20))])


@pytest.mark.parametrize("seed", range(40 * SCALE))
def test_word_piece_with_any_prefix(seed):
    rng = random.Random(seed)
    chars = rng.sample("ab#é中", 3)
    prefix = rng.choice(["", "##", "#", "a", "中", "@@"])
    pieces = [*chars, *texts_of(rng, chars, 12, 5), chars[0] * 300]
    inner = [prefix + piece for piece in pieces if prefix != "@@" and rng.random() < 0.8]
    vocab = numbered(rng, filter(None, ["[UNK]", *pieces[rng.randrange(2) :], *inner]))
    most = rng.choice([0, 5, 100, 1000])
    document = json.loads(Tokenizer(models.WordPiece(vocab, max_input_chars_per_word=most)).to_str())
    document["model"]["continuing_subword_prefix"] = prefix
    reference = Tokenizer.from_str(json.dumps(document))
    reference.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words = [*texts_of(rng, chars, 150), *[chars[0] * size for size in (100, 101, 300, 301)]]
    assert_same(reference, [" ".join(words), *words[:20]])
