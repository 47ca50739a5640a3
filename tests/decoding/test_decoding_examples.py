"""Published tokenizers against transformers, and the cases where tokmill keeps text that it loses."""

import array
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from transformers import AutoTokenizer, ByT5Tokenizer

from tokmill import formats
from tokmill.engine.decoding.decoder import Decoder
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import AddedToken, Pipeline, decoders, models
from tokmill.spec.component import Pattern

GPT2, T5, BERT = "openai-community/gpt2", "google-t5/t5-small", "google-bert/bert-base-uncased"
TEXT = "It isn't 3 o'clock , is it ? They 're naïve\n\n\t日本語 🦙 " + "=" * 70
PIECES = ["<unk>", "▁a", "b", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
LLAMA = (
    decoders.Replace(Pattern(string="▁"), " "),
    decoders.ByteFallback(),
    decoders.Fuse(),
    decoders.Strip(" ", 1, 0),
)
BYTE_CHAINS = [(decoders.Metaspace(),), (decoders.ByteFallback(), decoders.Metaspace()), LLAMA]


@cache
def pipeline_of(name):
    return formats.load(name)[0]


@cache
def reference_of(name):
    return ByT5Tokenizer() if name == "byt5" else AutoTokenizer.from_pretrained(name)


def decoder_for(pipeline):
    return Decoder(pipeline, Vocabulary(pipeline))


@cache
def decoder_of(name):
    return decoder_for(pipeline_of(name))


def with_byte_pieces(steps):
    return decoder_for(Pipeline(models.Unigram([(piece, -1.0) for piece in PIECES], 0), decoders=steps))


def byte_ids(data, offset=4):
    return [byte + offset for byte in data]


def steps_of(stream, ids):
    return [*map(stream.step, ids), stream.finish()]


@pytest.mark.parametrize("name", [GPT2, T5, BERT, "byt5"])
def test_vocabulary_equals_transformers(name):
    vocabulary, reference = Vocabulary(pipeline_of(name)), reference_of(name)
    assert (vocabulary.model_size, len(vocabulary)) == (reference.vocab_size, len(reference))
    assert vocabulary.as_dict() == reference.get_vocab()
    assert vocabulary.id_bound == len(reference)
    tokens = reference.convert_ids_to_tokens(list(range(len(reference))))
    assert list(map(vocabulary.token_of, range(-1, len(reference) + 1))) == [None, *tokens, None]
    assert list(map(vocabulary.id_of, [*tokens, "no such token"])) == [*range(len(reference)), None]


def test_vocabulary_with_gaps():
    vocabulary = Vocabulary(
        Pipeline(models.WordLevel({"a": 0, "b": 7}), {0: AddedToken("a"), 2: AddedToken("c")})
    )
    assert (vocabulary.model_size, len(vocabulary), vocabulary.id_bound) == (2, 3, 8)
    vocabulary.as_dict().clear()
    assert [vocabulary.token_of(1), vocabulary.token_of(2), vocabulary.id_of("b")] == [None, "c", 7]


def test_a_normalized_added_token_stands_for_its_normalized_text():
    added = {2: AddedToken("new"), 3: AddedToken("<s>", special=True)}
    pipeline = Pipeline(models.WordLevel({"▁a": 0, "b": 1}), added, decoders=LLAMA)
    vocabulary = Vocabulary(pipeline, normalize=lambda text: "▁" + text)
    assert vocabulary.id_of("new") == 2
    assert Decoder(pipeline, vocabulary).decode([0, 2, 3], False, False) == "a new<s>"


@pytest.mark.parametrize("name", [GPT2, T5, BERT, "byt5"])
@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("clean_up", [False, True])
def test_text_equals_transformers(name, skip, clean_up):
    decoder, reference, rng = decoder_of(name), reference_of(name), random.Random(0)
    common = reference.encode(TEXT) + reference.all_special_ids[:5]
    rows = [
        common,
        *(rng.choices(rng.choice([common, range(len(reference))]), k=size) for size in range(150)),
    ]
    expected = [reference.decode(ids, skip, clean_up_tokenization_spaces=False) for ids in rows]
    if clean_up:
        expected = list(map(reference.clean_up_tokenization, expected))
    assert decoder.decode_rows(rows, skip, clean_up) == expected
    assert ["".join(steps_of(decoder.stream((), skip, clean_up), ids)) for ids in rows] == expected


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4", "O"])
def test_arrays_of_any_integer_type_and_layout(dtype):
    decoder = decoder_of(GPT2)
    rows = np.random.default_rng(0).integers(0, 128 if dtype == "i1" else 50_000, (6, 9)).astype(dtype)
    rows = np.abs(rows).astype(dtype) if dtype == "i2" else rows
    for view in (rows, rows.T, rows[::2, ::-3], rows[:, :0]):
        assert decoder.decode_rows(view, False, False) == decoder.decode_rows(view.tolist(), False, False)


def test_other_iterables():
    for ids in (range(64, 67), iter([64, 65, 66]), array.array("H", [64, 65, 66]), (np.int64(64), 65, 66)):
        assert decoder_of(GPT2).decode(ids, False, False) == "abc"


@pytest.mark.parametrize("ids", [[1.0], np.array([1.0]), np.zeros((2, 2), int), "abc", [None], [[1]]])
def test_ids_must_be_integers(ids):
    with pytest.raises(TypeError):
        decoder_of(GPT2).decode(ids, False, False)


@pytest.mark.parametrize("kind", [list, np.array])
def test_label_padding_and_spare_ids_are_skipped(kind):
    decoder = decoder_of(T5)
    assert decoder.decode(kind([-100, 32110, 3776, 1, 2**40, -100]), False, False) == "seemed</s>"
    assert steps_of(decoder.stream((), False, False), kind([-100, 32110, 3776])) == ["", "", "seemed", ""]
    with pytest.raises(ValueError, match="-1"):
        decoder.decode(kind([5, -1]), False, False)
    with pytest.raises(ValueError, match="-1"):
        decoder.stream((), False, False).step(-1)


@pytest.mark.parametrize("steps", BYTE_CHAINS)
def test_byte_pieces_become_text_and_only_invalid_bytes_are_lost(steps):
    decoder = with_byte_pieces(steps)
    assert decoder.decode([1, *byte_ids("🦙".encode()), 2], False, False) == "a🦙b"
    assert decoder.decode([1, *byte_ids(b"\xc3\xa9\xf0\x9f\n"), 1], False, False) == "aé��\n a"
    assert steps_of(decoder.stream([1], False, False), byte_ids("é日".encode())) == [
        "",
        "é",
        "",
        "",
        "日",
        "",
    ]
    assert [decoder.token_bytes(at) for at in (1, 4 + 0xF0, 9999)] == [b" a", b"\xf0", b""]


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_bpe_byte_pieces_need_no_decoder_of_their_own(byte_fallback):
    model = models.BPE({piece: at for at, piece in enumerate(PIECES)}, [], byte_fallback=byte_fallback)
    decoder = decoder_for(Pipeline(model, decoders=(decoders.Metaspace(),)))
    assert decoder.decode([1, *byte_ids("🦙".encode())], False, False) == "a🦙"


@pytest.mark.parametrize("name", [GPT2, "byt5"])
@pytest.mark.parametrize("word", ["čaj", "naïveté", "é", "©"])
def test_added_tokens_survive_a_byte_alphabet(name, word):
    pipeline = formats.added_tokens.with_added_tokens(pipeline_of(name), [AddedToken(word)])
    word_id = Vocabulary(pipeline).id_of(word)
    # The UTF-8 of this character holds the bytes that "é" and "©" stand for.
    other = reference_of(name).encode(" 驚", add_special_tokens=False)
    decoder, ids = decoder_for(pipeline), [word_id, *other, word_id, word_id]
    assert decoder.decode(ids, False, False) == f"{word} 驚{word}{word}"
    assert decoder.decode_tokens(map(Vocabulary(pipeline).token_of, ids)) == f"{word} 驚{word}{word}"
    assert "".join(steps_of(decoder.stream((), False, False), ids)) == f"{word} 驚{word}{word}"


def test_an_added_token_that_the_model_also_emits_keeps_its_meaning():
    pipeline = formats.added_tokens.with_added_tokens(pipeline_of(GPT2), [AddedToken("Ġthe")])
    assert decoder_for(pipeline).decode(reference_of(GPT2).encode("in the"), False, False) == "in the"


def test_token_bytes():
    for name in (GPT2, "byt5"):
        ids = reference_of(name).encode(TEXT, add_special_tokens=False)
        assert b"".join(map(decoder_of(name).token_bytes, ids)) == TEXT.encode()
    ids = reference_of(BERT).convert_tokens_to_ids(["token", "##izer"])
    assert list(map(decoder_of(BERT).token_bytes, ids)) == [b" token", b"izer"]


def test_a_stream_returns_text_once_it_is_final():
    ids = reference_of(T5).convert_tokens_to_ids(["▁black", "▁", ".", "▁", "s"])
    assert steps_of(decoder_of(T5).stream((), False, False), ids) == ["black", " ", ".", " ", "s", ""]
    assert steps_of(decoder_of(T5).stream((), False, True), ids) == ["black", "", ".", "", " s", ""]


@pytest.mark.parametrize(
    ("prompt", "more", "expected"),
    [
        (b"a ", b"b", "b"),
        (b"a ", b".", "."),
        (b"do n", b"'t", "'t"),
        (b"a ", b"", ""),
        (b"a\xc3", b"\xa9", "é"),
    ],
)
def test_a_stream_never_repeats_the_prompt(prompt, more, expected):
    stream = decoder_of("byt5").stream(byte_ids(prompt, 3), False, True)
    assert "".join(steps_of(stream, byte_ids(more, 3))) == expected


@pytest.mark.parametrize("steps", BYTE_CHAINS)
def test_stray_bytes_do_not_pile_up_in_a_stream(steps):
    stream = with_byte_pieces(steps).stream([1], False, True)
    assert steps_of(stream, byte_ids(b"\xf0" * 100)) == ["", *"�" * 100]


@pytest.mark.parametrize("steps", BYTE_CHAINS)
def test_an_opening_run_of_bytes_is_not_held_back(steps):
    stream = with_byte_pieces(steps).stream((), False, False)
    assert steps_of(stream, byte_ids("éé".encode())) == ["", "é", "", "é", ""]


def test_a_finished_stream_takes_no_more():
    stream = decoder_of(GPT2).stream((), False, False)
    stream.finish()
    with pytest.raises(ValueError, match="finished"):
        stream.step(1)


def test_threads_share_a_new_decoder():
    decoder, ids = decoder_for(pipeline_of(GPT2)), reference_of(GPT2).encode(TEXT)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: decoder.decode(ids, False, False), range(64))) == {TEXT}
