"""datasets reuses a cached `map` whenever the function and what it refers to hash the same."""

import subprocess
import sys

import pytest

datasets = pytest.importorskip("datasets")

import transformers  # noqa: E402
from datasets.fingerprint import Hasher  # noqa: E402

import tokmill  # noqa: E402

T5 = "google-t5/t5-small"
ROBERTA = "FacebookAI/roberta-base"
TEXTS = [f"Document {number} is about the tokenization of déjà vu." * (number % 4) for number in range(20)]


@pytest.fixture(params=["plain", "bridged"])
def load(request):
    def load(name):
        tokenizer = tokmill.AutoTokenizer.from_pretrained(name)
        return tokenizer.as_transformers() if request.param == "bridged" else tokenizer

    return load


@pytest.fixture
def dataset(tmp_path):
    datasets.Dataset.from_dict({"text": TEXTS}).save_to_disk(tmp_path)
    return datasets.load_from_disk(tmp_path)


def tokenized(dataset, tokenizer, **options):
    def tokenize(batch):
        return tokenizer(batch["text"], text_target=batch["text"], truncation=True, max_length=20)

    return dataset.map(tokenize, batched=True, **options)


@pytest.mark.parametrize("processes", [None, 2])
def test_map_gives_each_tokenizer_its_own_ids(load, dataset, processes):
    for name in T5, ROBERTA:
        expected = tokenized(dataset, transformers.AutoTokenizer.from_pretrained(name), keep_in_memory=True)
        assert tokenized(dataset, load(name), num_proc=processes).to_dict() == expected.to_dict()


def test_use_leaves_the_cache_valid(load, dataset):
    tokenizer = load(T5)
    first = tokenized(dataset, tokenizer)
    tokenizer.decode(tokenizer(TEXTS, padding=True, return_offsets_mapping=True)["input_ids"])
    tokenizer.tokenize("</s>", split_special_tokens=True)
    tokenizer.get_vocab()
    tokenizer.apply_chat_template([{"role": "user"}], chat_template="a", sanitize_control_tokens=True)
    assert first.cache_files != dataset.cache_files
    assert tokenized(dataset, tokenizer).cache_files == first.cache_files
    assert tokenized(dataset, load(T5)).cache_files == first.cache_files


def test_every_change_gives_a_new_fingerprint(load):
    tokenizer = load("byt5")
    fingerprints = [Hasher.hash(tokenizer)]
    tokenizer.add_tokens(["mill"])
    fingerprints.append(Hasher.hash(tokenizer))
    for attribute, value in [
        ("padding_side", "left"),
        ("truncation_side", "left"),
        ("pad_token", "</s>"),
        ("model_max_length", 7),
        ("model_input_names", ["input_ids"]),
        ("split_special_tokens", True),
        ("clean_up_tokenization_spaces", True),
        ("chat_template", "{{ messages }}"),
        ("sanitize_control_tokens", True),
        ("chat_control_tokens", ["mill"]),
    ]:
        setattr(tokenizer, attribute, value)
        fingerprints.append(Hasher.hash(tokenizer))
        assert fingerprints[-1] not in fingerprints[:-1], attribute


def test_the_fingerprint_is_the_same_in_another_process():
    program = (
        "import tokmill; from datasets.fingerprint import Hasher;"
        f"print(Hasher.hash(tokmill.AutoTokenizer.from_pretrained({T5!r})))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    ).stdout
    assert printed.strip() == Hasher.hash(tokmill.AutoTokenizer.from_pretrained(T5))
