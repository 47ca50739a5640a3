"""encode_flat and count agree with the call, whatever holds the texts."""

from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pytest
from awkward_text import awkward_texts

import tokmill

TEXTS = ["", "a</s>", *awkward_texts(0, 40, extra=["</s>"]), ""]
HOLDERS = {
    "tuple": tuple,
    "iterator": iter,
    "bytes": lambda texts: [text.encode() for text in texts],
    "numpy": lambda texts: np.array(texts, object),
    "string": lambda texts: pa.array(texts, pa.string()),
    "large_string": lambda texts: pa.array(texts, pa.large_string()),
    "string_view": lambda texts: pa.array(texts, pa.string_view()),
    "dictionary": lambda texts: pa.array(texts, pa.string()).dictionary_encode(),
    "slice": lambda texts: pa.array([None, "before", *texts, "after"])[2:-1],
    "large slice": lambda texts: pa.array(["before", *texts, None], pa.large_string())[1:-1],
    "chunks": lambda texts: pa.chunked_array([texts[:3], [], texts[3:]], pa.string()),
    "inferred": pa.array,
}


@pytest.fixture(scope="module", params=["byt5", "t5", "codet5"])
def tok(request, locate):
    return tokmill.AutoTokenizer.from_pretrained(locate(request.param))


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_ids_of_the_call(tok, holder):
    for texts in TEXTS, [], [""]:
        for options in {}, {"add_special_tokens": False}, {"split_special_tokens": True}:
            rows = tok(texts, verbose=False, **options).input_ids
            ids, starts = tok.encode_flat(HOLDERS[holder](texts), **options)
            assert ids.tolist() == list(chain(*rows))
            assert starts.tolist() == [0, *accumulate(map(len, rows))]
            assert tok.count(HOLDERS[holder](texts), **options) == list(map(len, rows))
            assert [tok.count(text, **options) for text in texts] == list(map(len, rows))


@pytest.mark.parametrize("dtype", ["int16", "uint16", "int32", np.uint32, np.dtype("int64"), "uint64"])
def test_dtypes(tok, dtype):
    ids, starts = tok.encode_flat(TEXTS, dtype=dtype)
    assert (ids.dtype, starts.dtype, ids.flags.writeable) == (dtype, np.int64, True)
    assert ids.tolist() == tok.encode_flat(TEXTS).ids.tolist()


def test_a_long_iterator(tok):
    texts = [str(number) for number in range(9000)]
    assert tok.count(iter(texts)) == tok.count(texts)


def test_a_dtype_must_hold_every_id():
    tok = tokmill.AutoTokenizer.from_pretrained("openai-community/gpt2")
    assert tok.encode_flat(["<|endoftext|>"], dtype="uint16").ids.tolist() == [50256]
    for dtype in "int16", "uint8", "float32", ">i4":
        with pytest.raises(ValueError, match="dtype"):
            tok.encode_flat(["a"], dtype=dtype)


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one text", TypeError, "in a list"),
        (["a", None], TypeError, "NoneType"),
        ({"text": ["a"]}, TypeError, "columns"),
        (pa.table({"text": ["a"]}), TypeError, "columns"),
        (pa.array([1]), TypeError, "int64"),
        (pa.array(["a", None]), ValueError, "nulls"),
        (pa.DictionaryArray.from_arrays([0, 1], ["a", None]), ValueError, "nulls"),
        (pa.array([b"a\xff"]).view(pa.string()), ValueError, "UTF-8"),
    ],
)
def test_bad_texts(tok, texts, error, message):
    with pytest.raises(error, match=message):
        tok.encode_flat(texts)
