"""Every Unicode scalar value goes through each component that knows Unicode."""

import json

import pytest
from random_pipelines import SCANNED
from reference_folders import train_sentencepiece
from references import charsmap_normalizer
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

import tokmill
from tokmill.formats.tokenizer_json import parse
from tokmill.spec import Pipeline
from tokmill.spec.models import Bytes
from tokmill.spec.normalizers import Precompiled

SCALARS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# The planes between these have only unassigned characters, and the last two only private ones.
ASSIGNED = [char for char in SCALARS if char < "\U00034000" or "\U000e0000" <= char < "\U000e1000"]
OTHERS = [char for char in SCALARS if char >= "\U00034000" and not "\U000e0000" <= char < "\U000e1000"]


def texts(context):
    """Each assigned character in the context, and the others in runs, which show any change of class."""
    placed = [context.replace("X", char) for char in ASSIGNED]
    return [
        "".join(chars[start : start + 500])
        for chars in (placed, OTHERS)
        for start in range(0, len(chars), 500)
    ]


def mine_for(reference):
    return tokmill.Tokenizer(parse(json.dumps(json.loads(reference.to_str())).encode()))


def normalized(normalizer_steps, inputs):
    tokenizer = tokmill.Tokenizer(Pipeline(Bytes(0), normalizers=normalizer_steps))
    return [bytes(ids).decode() for ids in tokenizer(inputs)["input_ids"]]


NORMALIZERS = {
    "bert": normalizers.BertNormalizer(),
    "cased bert": normalizers.BertNormalizer(lowercase=False),
    **{
        name: getattr(normalizers, name)()
        for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")
    },
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers(name):
    reference = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    reference.normalizer = NORMALIZERS[name]
    inputs = texts("eX\u0323X")
    assert normalized(mine_for(reference).pipeline.normalizers, inputs) == list(
        map(reference.normalizer.normalize_str, inputs)
    )


def test_precompiled_equals_sentencepiece():
    model = train_sentencepiece()
    charsmap = sentencepiece_model_pb2.ModelProto.FromString(model).normalizer_spec.precompiled_charsmap
    reference = charsmap_normalizer(charsmap)
    inputs = texts("eX\u0301ab")
    assert normalized((Precompiled(charsmap),), inputs) == list(map(reference.normalize, inputs))


PRE_TOKENIZERS = {
    **{name: pre_tokenizers.Split(Regex(pattern), "isolated") for name, pattern in SCANNED.items()},
    **{
        name: getattr(pre_tokenizers, name)()
        for name in (
            "BertPreTokenizer",
            "Digits",
            "Punctuation",
            "UnicodeScripts",
            "Whitespace",
            "WhitespaceSplit",
        )
    },
}


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizers(name):
    reference = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    reference.pre_tokenizer = PRE_TOKENIZERS[name]
    inputs = texts("aXa.X1")
    got = mine_for(reference)(inputs, return_offsets_mapping=True)["offset_mapping"]
    for offsets, expected in zip(got, reference.encode_batch(inputs), strict=True):
        assert offsets == expected.offsets


def test_flags_of_added_tokens():
    reference = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    reference.add_tokens([AddedToken("<w>", single_word=True), AddedToken("<r>", rstrip=True)])
    inputs = texts("<w>X<r>X ")
    assert mine_for(reference)(inputs)["input_ids"] == [
        row.ids for row in reference.encode_batch_fast(inputs)
    ]
