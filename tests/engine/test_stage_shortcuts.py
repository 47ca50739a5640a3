"""Pieces that skip the pre-tokenizers, cuts inside words, and normalizers at the ends of blocks."""

import random

import pytest
from awkward_text import SCALE
from random_pipelines import BEHAVIORS, RUNS, SCANNED
from test_model_shortcuts import assert_same, letters_of, numbered, random_merges, texts_of
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from tokmill.engine.byte_alphabet import ALPHABET

MARKERS = "▁▁▁_'aAÉé中1٣ \t\n\x1c\xa0\u0301“\U0001f600"
CHARS = "bsltAB'!.1٣éÉ中ǅʰſ\u0301\t\n“\U0001f600"
BLOCK = 4096


def random_step(rng, marker):
    kind = rng.random()
    if kind < 0.45:
        behavior = rng.choice([("isolated", False)] * 3 + [("removed", True)])
        return pre_tokenizers.Split(Regex(rng.choice(list(SCANNED.values()))), *behavior)
    if kind < 0.8:
        runs = [*RUNS, r"\p{L}+", r"\p{L}{2,}", r"[^a]{3,}", r"[^a]?\p{L}+", r"\S", r"\p{Lu}"]
        pattern = rng.choice([marker, " ", "a", *map(Regex, rng.sample(runs, 6))])
        return pre_tokenizers.Split(pattern, rng.choice(["isolated", *BEHAVIORS]), rng.random() < 0.3)
    return rng.choice(
        [
            pre_tokenizers.Digits(rng.random() < 0.5),
            pre_tokenizers.Punctuation(rng.choice(BEHAVIORS)),
            pre_tokenizers.Whitespace(),
            pre_tokenizers.WhitespaceSplit(),
            pre_tokenizers.BertPreTokenizer(),
            pre_tokenizers.ByteLevel(rng.random() < 0.3, use_regex=rng.random() < 0.5),
        ]
    )


def random_steps(rng, marker):
    steps = [random_step(rng, marker) for _ in range(rng.choice([1, 1, 2]))]
    if rng.random() < 0.7:
        scheme = rng.choice(["never", "never", "first", "always"])
        metaspace = pre_tokenizers.Metaspace(marker, scheme, rng.random() < 0.3)
        steps.insert(rng.choice([0, 0, len(steps)]), metaspace)
    return pre_tokenizers.Sequence(steps)


def assert_words_are_the_same(steps, texts):
    """Each word that tokenizers finds has an id of its own, so any other division shows."""
    words = ["<unk>", *[word for text in texts for word, _ in steps.pre_tokenize_str(text)]]
    reference = Tokenizer(models.WordLevel(numbered(random.Random(0), words), "<unk>"))
    reference.pre_tokenizer = steps
    assert_same(reference, texts)


@pytest.mark.parametrize("seed", range(150 * SCALE))
def test_only_a_whole_word_skips_the_pre_tokenizers(seed):
    rng = random.Random(seed)
    marker = rng.choice(MARKERS)
    chars = [*rng.sample(CHARS, 3), marker, "a", " ", " "]
    long = [f"a {rng.choice(chars) * size}{rng.choice(chars)}a a" for size in range(14, 36)]
    assert_words_are_the_same(random_steps(rng, marker), [*texts_of(rng, chars, 60, 24), *long])


@pytest.mark.parametrize("name", SCANNED)
@pytest.mark.parametrize("marker", "'_▁")
def test_a_marker_may_take_only_some_letters(name, marker):
    marks = pre_tokenizers.Metaspace(marker, "never", False)
    steps = pre_tokenizers.Sequence([marks, pre_tokenizers.Split(Regex(SCANNED[name]), "isolated")])
    assert_words_are_the_same(steps, texts_of(random.Random(0), "slLtaAé中  1", 500, 12))


@pytest.mark.parametrize("seed", range(30 * SCALE))
def test_a_word_that_is_cut_keeps_its_number_across_blocks(seed):
    rng = random.Random(seed)
    chars = ["a", *rng.sample("b!.1é中\U0001f600", 2)]
    byte_level = rng.random() < 0.5
    spell = letters_of if byte_level else str
    merges, made = random_merges(rng, [spell(text) for text in texts_of(rng, [*chars, " "], 9, 4)], 3)
    # No cut is possible in a run of "a".
    merges = list(dict.fromkeys([*merges, ("a", "a")]))
    vocab = numbered(rng, [*ALPHABET, *chars, " ", "▁", "aa", *made])
    reference = Tokenizer(models.BPE(vocab, merges, ignore_merges=byte_level and rng.random() < 0.5))
    steps = rng.choice(
        [[], [pre_tokenizers.WhitespaceSplit()], [pre_tokenizers.Metaspace()], [pre_tokenizers.Digits()]]
    )
    last = [pre_tokenizers.ByteLevel(False, use_regex=rng.random() < 0.3)] * byte_level
    reference.pre_tokenizer = pre_tokenizers.Sequence(steps + last)
    texts = [
        "".join(rng.choices([*chars * 3, " "], k=BLOCK)),
        *[
            "a" * (size + rng.randrange(-4, 3)) + "".join(texts_of(rng, [*chars, " "], 2))
            for size in (256, BLOCK, BLOCK)
        ],
    ]
    assert_same(reference, [*texts, "".join(reversed(texts))])


@pytest.mark.parametrize(
    "normalizer",
    [
        normalizers.Lowercase(),
        normalizers.NFC(),
        normalizers.NFKD(),
        normalizers.Nmt(),
        normalizers.BertNormalizer(),
        normalizers.BertNormalizer(lowercase=False),
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase(), normalizers.StripAccents()]),
    ],
    ids=str,
)
def test_a_character_is_normalized_wherever_a_block_ends(normalizer):
    rng = random.Random(0)
    chars = (
        "AZ@[e\0\t\x0b\x1f\x7f É\u0301\u0323İﬁ中\u1100\u1161\u200b\U00010400\U0001d400\U0001f600\U0002f800"
    )
    reference = Tokenizer(models.BPE({letter: id for id, letter in enumerate(ALPHABET)}, []))
    reference.normalizer, reference.pre_tokenizer = (
        normalizer,
        pre_tokenizers.ByteLevel(False, use_regex=False),
    )
    ends = texts_of(rng, chars, 12 * SCALE, 8)
    texts = [rng.choice("xX") * (BLOCK - rng.randrange(8)) + end for end in ends]
    texts += ["x" * (BLOCK - back) + pair for back in range(6) for pair in ("e\u0301", "\u1100\u1161")]
    assert_same(
        reference,
        texts + texts_of(rng, chars, 300 * SCALE),
        offsets="NFC" not in str(normalizer) and "NFKC" not in str(normalizer),
    )
