"""Random chains of decoders against tokenizers, and streams against decode."""

import json
import random

import msgspec
import pytest
import tokenizers
from transformers import PreTrainedTokenizerBase

from tokmill.engine.decoding.decoder import Decoder
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import AddedToken, Pipeline, decoders, models
from tokmill.spec.component import Pattern

WORDS = [
    *("a", "b", "ab", "aa", "n", "t", "s", "m", "do", "not", " do not", "n't", "'", "'s", "'ve", "re", "'m"),
    *(".", ",", "?", "!", " ", "  ", " a ", "|", "<pad>", "a</w>", "</w>", "<", "/w>", "##", "##b", "##."),
    *(
        "▁",
        "▁a",
        "▁▁",
        "▁.",
        "▁'",
        "▁n",
        "a▁b",
        "Ġ",
        "Ġa",
        "Ċ",
        "Ã",
        "©",
        "Ã©",
        "â",
        "Ĥ",
        "¬",
        "日本",
        "🦙",
        "\0",
    ),
    *("▁a token of more than sixteen bytes", "Ġsixteen_bytes_16", "<0x41>", "<0x20>", "<0x2e>", "<0xZZ>"),
]
# Only whole characters are drawn from these, since tokenizers spoils a run that has one invalid byte.
BYTE_RUNS = [["<0xC3>", "<0xA9>"], ["<0xE2>", "<0x96>", "<0x81>"]]
TOKENS = [*WORDS, *(token for run in BYTE_RUNS for token in run)]
ADDED = {len(TOKENS): AddedToken("<s>", special=True), len(TOKENS) + 1: AddedToken("new word")}
STEPS = [
    decoders.BPEDecoder(),
    decoders.BPEDecoder("a"),
    decoders.ByteLevel(),
    decoders.WordPiece(),
    decoders.WordPiece("a", cleanup=False),
    decoders.WordPiece(""),
    decoders.Metaspace(),
    decoders.Metaspace(prepend_scheme="never"),
    decoders.Metaspace("a", "first"),
    decoders.CTC(),
    decoders.CTC("a", "b", cleanup=False),
    decoders.Replace(Pattern(string="▁"), " "),
    decoders.Replace(Pattern(string="aa"), "a"),
    decoders.Replace(Pattern(string="aba"), ""),
    decoders.Replace(Pattern(string=""), "-"),
    decoders.Replace(Pattern(regex=r"a+|\s$"), r"\1"),
    decoders.Replace(Pattern(regex="b*"), "_"),
    decoders.Fuse(),
    decoders.Fuse(),
    decoders.Strip(" ", 1, 0),
    decoders.Strip("a", 2, 0),
    decoders.ByteFallback(),
    decoders.ByteFallback(),
]


def decoder_of(steps):
    model = models.WordLevel({token: token_id for token_id, token in enumerate(TOKENS)}, "a")
    pipeline = Pipeline(model, ADDED, decoders=steps)
    return Decoder(pipeline, Vocabulary(pipeline))


def reference_of(steps):
    added = [{"id": token_id, **msgspec.to_builtins(token)} for token_id, token in ADDED.items()]
    model = {"type": "WordLevel", "vocab": {token: at for at, token in enumerate(TOKENS)}, "unk_token": "a"}
    chain = None if steps is None else {"type": "Sequence", "decoders": msgspec.to_builtins(steps)}
    return tokenizers.Tokenizer.from_str(
        json.dumps({"model": model, "added_tokens": added, "decoder": chain})
    )


def random_ids(rng):
    choices = [[token_id] for token_id in (*range(len(WORDS)), *ADDED, 9999)]
    choices += [[TOKENS.index(token) for token in run] for run in BYTE_RUNS]
    few = rng.sample(choices, rng.choice([3, 8, len(choices)]))
    return [0] * rng.randrange(2) + [at for _ in range(rng.randint(1, 12)) for at in rng.choice(few)]


def random_chains(rng, count, steps=STEPS):
    yield from (None, (), *((step,) for step in steps))
    for _ in range(count):
        yield tuple(rng.choices(steps, k=rng.randint(2, 4)))


def test_chains_equal_tokenizers():
    rng = random.Random(0)
    for steps in random_chains(rng, 400):
        decoder, reference = decoder_of(steps), reference_of(steps)
        for _ in range(20):
            ids, skip = random_ids(rng), rng.random() < 0.5
            expected = reference.decode(ids, skip)
            assert decoder.decode(ids, skip, False) == expected, (steps, ids)
            cleaned = PreTrainedTokenizerBase.clean_up_tokenization(None, expected)
            assert decoder.decode_rows([ids], skip, True) == [cleaned], (steps, ids)
            if not skip:
                tokens = [token for token in map(reference.id_to_token, ids) if token is not None]
                assert decoder.decode_tokens(tokens) == expected, (steps, ids)
                tokens.insert(0, "▁unknown")
                expected = " ".join(tokens) if steps is None else reference.decoder.decode(tokens)
                assert decoder.decode_tokens(tokens) == expected, (steps, tokens)


def test_streams_join_to_decode():
    rng = random.Random(1)
    for steps in random_chains(rng, 400, [*STEPS, decoders.Strip(" ", 2, 3), decoders.Strip("a", 0, 1)]):
        decoder = decoder_of(steps)
        for _ in range(12):
            ids = random_ids(rng)
            for _ in range(rng.randrange(3)):
                ids.insert(rng.randint(0, len(ids)), rng.randrange(len(WORDS), len(TOKENS)))
            options = rng.random() < 0.5, rng.random() < 0.5
            text = decoder.decode(ids, *options)
            for cut in (0, rng.randint(0, len(ids))):
                stream = decoder.stream(ids[:cut], *options)
                streamed = "".join(map(stream.step, ids[cut:])) + stream.finish()
                prompt = decoder.decode(ids[:cut], *options)
                if text.startswith(prompt):
                    assert prompt + streamed == text, (steps, ids, cut, options)
                else:
                    assert text.endswith(streamed), (steps, ids, cut, options)


@pytest.mark.parametrize("more", [[], ["▁a"], ["▁a", *BYTE_RUNS[1]]])
def test_an_opening_run_of_bytes_is_one_first_token(more):
    steps = (decoders.ByteFallback(), decoders.Metaspace())
    ids = [TOKENS.index(token) for token in [*BYTE_RUNS[1], "<0x41>", *BYTE_RUNS[1], "<0x41>", *more]]
    stream = decoder_of(steps).stream((), False, False)
    assert "".join(map(stream.step, ids)) == reference_of(steps).decode(ids)


@pytest.mark.parametrize(("start", "stop"), [(0, 1), (1, 1), (2, 3)])
def test_strip_from_the_end_equals_tokenizers(start, stop):
    tokens = ["  a  ", "a    ", " b", "日本 "]
    expected = tokenizers.decoders.Strip(" ", start, stop).decode(tokens)
    assert decoder_of((decoders.Strip(" ", start, stop),)).decode_tokens(tokens) == expected


def test_strip_may_leave_nothing():
    assert decoder_of((decoders.Strip(" ", 2, 2),)).decode_tokens([" ", "", "a"]) == "a"
