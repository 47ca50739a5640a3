"""With only a few characters, every context of a cut or seam soon occurs, and tokens span most gaps."""

import random

import pytest
from awkward_text import SCALE
from random_pipelines import SCANNED, random_normalizer, random_pre_tokenizers
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

import tokmill
from tokmill.engine.encoded import Encoded
from tokmill.engine.engine import Engine
from tokmill.formats.tokenizer_json import parse

PARTS = [*"abAselLr'''  \t\n\n\r/!.,1٣é中ǅʰſ▁_“\u0301\xa0\u200b\U00020000", "'re", "'ll"]
# There are no cuts beside what a model cannot spell.
BYTE_LETTERS = sorted(pre_tokenizers.ByteLevel.alphabet())


def dense_texts(rng, parts, count, most=12):
    return ["".join(rng.choices(parts, k=rng.randrange(1, most))) for _ in range(count)]


def twin_of(reference):
    return tokmill.Tokenizer(parse(reference.to_str().encode()))


def dense_model(rng, draft, parts):
    """Random tokens, made of what the pipeline turns these parts into."""
    seen = [draft.normalizer.normalize_str(text) for text in dense_texts(rng, parts, 60)]
    words = [word for text in seen for word, _ in draft.pre_tokenizer.pre_tokenize_str(text)]
    letters = sorted(set("".join(words))) or ["a"]
    tokens, merges = [letter for letter in letters if rng.random() < 0.97] or letters, []
    for _ in range(len(letters) ** 2 // rng.choice([1, 3])):
        pair = tuple(rng.choice(tokens[: rng.choice([len(letters), len(tokens)])]) for _ in range(2))
        if "".join(pair) not in tokens:
            tokens.append("".join(pair))
            merges.append(pair)
    if rng.random() < 0.8:
        tokens += [letter for letter in BYTE_LETTERS if letter not in tokens]
    if rng.random() < 0.3:
        return models.Unigram([(token, -rng.randrange(2, 6)) for token in ["<unk>", *tokens]], 0, False)
    vocab = {token: id for id, token in enumerate(["<unk>", *tokens])}
    options = {"fuse_unk": rng.random() < 0.5, "ignore_merges": rng.random() < 0.2}
    return models.BPE(vocab, merges, **options, **rng.choice([{}, {"unk_token": "<unk>"}]))


def dense_reference(rng, parts):
    draft = Tokenizer(models.BPE())
    draft.normalizer = normalizers.Sequence([random_normalizer(rng) for _ in range(rng.choice([0, 0, 1, 2]))])
    draft.pre_tokenizer = pre_tokenizers.Sequence(random_pre_tokenizers(rng))
    draft.model = dense_model(rng, draft, parts)
    content = "".join(rng.choices([*parts, "a", "b"], k=rng.choice([1, 2])))
    if rng.random() < 0.4 and content.strip() and draft.normalizer.normalize_str(content).strip():
        flags = {name: rng.random() < 0.25 for name in ("single_word", "lstrip", "rstrip", "normalized")}
        draft.add_tokens([AddedToken(content, **flags)])
    return draft


def assert_seams_change_nothing(tokenizer, texts):
    """Asked for a text's last tokens, the encoder begins at a seam."""
    encoder, plain = (Engine(tokenizer.pipeline, memoized=on).encoder(False) for on in (True, False))
    for text in texts:
        tail = bytes(encoder.encode_into(Encoded(), [text], limit=1, from_end=True).tokens)
        assert bytes(plain.encode_into(Encoded(), [text]).tokens).endswith(tail), text


@pytest.mark.parametrize("name", SCANNED)
def test_a_scanner_finds_the_words_of_its_regex(name):
    reference = Tokenizer(models.WordLevel({"<unk>": 0}, "<unk>"))
    reference.pre_tokenizer = pre_tokenizers.Split(Regex(SCANNED[name]), "isolated")
    rng = random.Random(name)
    texts = [text for _ in range(100 * SCALE) for text in dense_texts(rng, rng.sample(PARTS, 5), 100)]
    offsets = twin_of(reference)(texts, return_offsets_mapping=True)["offset_mapping"]
    for text, mine, theirs in zip(texts, offsets, reference.encode_batch(texts), strict=True):
        assert mine == theirs.offsets, text


@pytest.mark.parametrize("seed", range(200 * SCALE))
def test_cuts_and_seams_change_no_token(seed):
    rng = random.Random(seed)
    parts = [*rng.sample(PARTS, 4), " ", "a", " ab"]
    reference = dense_reference(rng, parts)
    tokenizer = twin_of(reference)
    texts = [*dense_texts(rng, parts, 300), "".join(rng.choices(parts, k=8000))]
    expected = [row.ids for row in reference.encode_batch(texts)]
    for text, mine, theirs in zip(texts, tokenizer(texts)["input_ids"], expected, strict=True):
        assert mine == theirs, text
    cut, plain = (
        Engine(tokenizer.pipeline, memoized=on).encoder(False).encode_into(Encoded(aligned=True), texts)
        for on in (True, False)
    )
    assert bytes(cut.tokens) == bytes(plain.tokens)
    assert_seams_change_nothing(tokenizer, dense_texts(rng, parts, 60, most=80))


def letter_model(*merges):
    tokens = [*BYTE_LETTERS, " ", "▁", *map("".join, merges)]
    return models.BPE({token: id for id, token in enumerate(tokens)}, list(merges))


@pytest.mark.parametrize(
    ("normalizer", "pre_tokenizer"),
    [
        (normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), None),
        (normalizers.Strip(), None),
        (normalizers.Replace(Regex(r" +\z"), "_"), pre_tokenizers.WhitespaceSplit()),
        (normalizers.Replace(" ", "_"), pre_tokenizers.Metaspace(split=False)),
    ],
)
def test_an_added_word_beside_a_seam_still_ends_and_starts_a_text(normalizer, pre_tokenizer):
    reference = Tokenizer(letter_model())
    reference.normalizer, reference.pre_tokenizer = normalizer, pre_tokenizer
    reference.add_tokens([AddedToken("word", normalized=False)])
    for text in "word ab " * 10_000, "ab word " * 10_000, "a word ab" * 10_000:
        assert twin_of(reference).encode(text) == reference.encode(text).ids


def test_a_token_may_end_inside_the_marker_of_a_space():
    # In ByteLevel's letters, the marker is "âĸģ".
    reference = Tokenizer(letter_model(("a", "â")))
    reference.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(split=False), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    assert twin_of(reference).encode("a b") == reference.encode("a b").ids


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_composing_leaves_no_character_outside_the_offsets(form):
    reference = Tokenizer(letter_model())
    reference.normalizer = getattr(normalizers, form)()
    reference.pre_tokenizer = pre_tokenizers.ByteLevel(False)
    texts = dense_texts(random.Random(0), "ae\u0301\u0323\u0302é각\u1100\u1161\u11a8ｶﾞﬁ\u0344 ", 3000 * SCALE)
    result = twin_of(reference)(texts, return_offsets_mapping=True)
    assert result["input_ids"] == [row.ids for row in reference.encode_batch(texts)]
    for text, offsets in zip(texts, result["offset_mapping"], strict=True):
        assert {index for span in offsets for index in range(*span)} == set(range(len(text))), text
        assert offsets == sorted(offsets, key=lambda span: span[0]), text
