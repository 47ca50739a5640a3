"""Words are counted as the reference library's normalizers and pre-tokenizers make them."""

import random
import tracemalloc
from collections import Counter
from itertools import pairwise

import pytest
import reference_folders
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tokmill import formats
from tokmill.formats import tokenizer_json
from tokmill.spec import AddedToken, Pipeline, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern
from tokmill.spec.models import BPE
from tokmill.training import counting
from tokmill.training.defaults import MODELS, default_blueprint

SPACED = Pipeline(BPE({}, []), pre_tokenizers=(pre_tokenizers.WhitespaceSplit(),))
FRAGMENTS = [
    "a",
    "the",
    " ",
    "  ",
    "\n",
    "\t",
    "É",
    "ﬁ",
    "'ll",
    "12345",
    "中文",
    "🦙",
    "▁",
    ".",
    "हिन्दी",
    "x" * 40,
]


def counted(pipeline, texts, **options):
    words = counting.count_words(pipeline, texts, **options)
    spelled = [words.text[start:end].tobytes().decode() for start, end in pairwise(words.bounds)]
    assert len(set(spelled)) == len(spelled)
    return dict(zip(spelled, words.counts.tolist(), strict=True))


@pytest.fixture(scope="module", params=[*MODELS, "t5", "codet5"])
def pipeline(request, tmp_path_factory):
    if request.param in MODELS:
        steps = default_blueprint(request.param, None, 0, None, None, False, False).pipeline
    else:
        steps, _ = formats.load(
            reference_folders.write_all(tmp_path_factory.mktemp("folders"))[request.param]
        )
    return Pipeline(BPE({}, []), normalizers=steps.normalizers, pre_tokenizers=steps.pre_tokenizers)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), max_size=8))
def test_counts_equal_the_reference(pipeline, texts):
    reference = tokenizers.Tokenizer.from_str(tokenizer_json.serialize(pipeline).decode())
    normalized = map(reference.normalizer.normalize_str, texts) if reference.normalizer else texts
    words = [word for text in normalized for word, _ in reference.pre_tokenizer.pre_tokenize_str(text)]
    assert counted(pipeline, texts) == Counter(words)


@pytest.mark.parametrize("page_size", [1000, counting.PAGE_SIZE])
def test_many_words_over_many_batches_and_pages(page_size, monkeypatch):
    monkeypatch.setattr(counting, "BATCH_SIZE", 400_000)
    rng = random.Random(0)
    texts = [" ".join(f"w{int(rng.paretovariate(0.2))}" for _ in range(500)) for _ in range(400)]
    assert counted(SPACED, iter(texts), page_size=page_size) == Counter(" ".join(texts).split())


def test_added_tokens_separate_words_and_are_not_counted():
    added = {0: AddedToken("<s>", special=True), 1: AddedToken("plain")}
    pipeline = Pipeline(SPACED.model, added, pre_tokenizers=SPACED.pre_tokenizers)
    assert counted(pipeline, ["a<s>b aplainb <s>"]) == {"a": 2, "b": 2}


@pytest.mark.parametrize(
    "steps",
    [
        {"normalizers": (normalizers.Prepend("▁"), normalizers.Replace(Pattern(string=" "), "▁"))},
        {"pre_tokenizers": (pre_tokenizers.Metaspace(prepend_scheme="first", split=False),)},
    ],
)
def test_a_pipeline_that_never_splits_is_counted_by_words(steps):
    assert counted(Pipeline(BPE({}, []), **steps), ["a b   b a  "]) == {"▁a": 2, "▁b": 1, "▁▁▁b": 1, "▁▁": 1}


def test_texts_are_not_kept(monkeypatch):
    monkeypatch.setattr(counting, "BATCH_SIZE", 100_000)
    counted(SPACED, ["imports and tables are not to be counted"])
    tracemalloc.start()
    words = counted(SPACED, (f"{number % 2} word " * 2000 for number in range(1000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert words == {"word": 2_000_000, "0": 1_000_000, "1": 1_000_000}
    assert peak < 2_000_000
