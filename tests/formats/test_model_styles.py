"""Folders laid out as popular models publish theirs, with small vocabularies, from loading to saving."""

import random

import pytest
import tokenizers
import transformers
from class_folders import write_class_folder
from random_pipelines import SCANNED
from reference_folders import read_json, training_lines, write_json
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tokmill import AutoTokenizer

CHAT = "{{ bos_token or '' }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
FRAGMENTS = [
    " ",
    " ",
    "  ",
    "\n",
    "\r\n\r\n",
    "\t",
    "I'LL",
    "it's",
    "12345",
    "日本語",
    "かな",
    "Grüße",
    "e\u0301",
    "🦙",
    "?!",
]


def from_class(name, tmp_path):
    """The tokenizer that transformers converts from a class's older files."""
    folder = write_class_folder(tmp_path / "older", name)
    converted = getattr(transformers, f"{name}Tokenizer").from_pretrained(folder)
    return tokenizers.Tokenizer.from_str(converted.backend_tokenizer.to_str())


def byte_level(patterns, specials, **options):
    tokenizer = tokenizers.Tokenizer(models.BPE(**options))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=700, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*training_lines(), *FRAGMENTS * 50], trainer)
    tokenizer.add_special_tokens(specials)
    tokenizer.post_processor, tokenizer.decoder = (
        processors.ByteLevel(trim_offsets=False),
        decoders.ByteLevel(),
    )
    return tokenizer


def starting_with(token, tokenizer):
    return processors.TemplateProcessing(
        f"{token} $A", f"{token} $A {token}:1 $B:1", [(token, tokenizer.token_to_id(token))]
    )


def llama_2(tmp_path):
    tokenizer = from_class("Llama", tmp_path)
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer, tokenizer.post_processor = None, starting_with("<s>", tokenizer)
    return tokenizer, {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "legacy": True}


def mistral(tmp_path):
    tokenizer = from_class("Llama", tmp_path)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = starting_with("<s>", tokenizer)
    tokenizer.add_special_tokens(["[INST]", "[/INST]"])
    return tokenizer, {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": True, "legacy": False}


def gemma(tmp_path):
    tokenizer = from_class("Gemma", tmp_path)
    tokenizer.post_processor = starting_with("<bos>", tokenizer)
    tokenizer.add_special_tokens(["<start_of_turn>", "<end_of_turn>"])
    tokenizer.add_tokens([tokenizers.AddedToken(text, normalized=False) for text in ("\n", "\n\n", "▁▁")])
    return tokenizer, {"tokenizer_class": "GemmaTokenizer", "add_bos_token": True}


def llama_3(tmp_path):
    bos, eos = "<|begin_of_text|>", "<|eot_id|>"
    tokenizer = byte_level([SCANNED["llama3"]], [bos, eos], ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([tokenizer.post_processor, starting_with(bos, tokenizer)])
    return tokenizer, {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": bos, "eos_token": eos}


def qwen(tmp_path):
    tokenizer = byte_level([SCANNED["qwen2"]], ["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([tokenizers.AddedToken("<tool_call>", normalized=False)])
    return tokenizer, {"tokenizer_class": "Qwen2Tokenizer", "eos_token": "<|im_end|>", "unk_token": None}


def deepseek(tmp_path):
    """It names Llama's class, although it is byte-level."""
    bos, eos = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"
    tokenizer = byte_level([r"\p{N}{1,3}", "[一-龥\u3040-ゟ゠-ヿ]+", SCANNED["deepseek"]], [bos, eos])
    tokenizer.normalizer = normalizers.Sequence([])
    tokenizer.add_tokens(["<｜User｜>"])
    roles = {"bos_token": bos, "eos_token": eos, "pad_token": eos, "unk_token": None}
    return tokenizer, {"tokenizer_class": "LlamaTokenizerFast", "legacy": True, **roles}


def albert(tmp_path):
    return from_class("Albert", tmp_path), {"tokenizer_class": "AlbertTokenizer"}


def clip(tmp_path):
    return from_class("CLIP", tmp_path), {"tokenizer_class": "CLIPTokenizer"}


def texts(added):
    generator = random.Random(0)
    pools = [FRAGMENTS, FRAGMENTS, " ".join(training_lines()).split(), added]
    return ["".join(map(generator.choice, generator.choices(pools, k=length % 12))) for length in range(200)]


@pytest.mark.parametrize("style", [llama_2, llama_3, mistral, gemma, qwen, deepseek, albert, clip])
def test_a_folder_gives_the_results_of_its_tokenizer_json(style, tmp_path):
    expected, config = style(tmp_path)
    (folder := tmp_path / "published").mkdir()
    expected.save(str(folder / "tokenizer.json"))
    added = {token.pop("id"): token for token in read_json(folder / "tokenizer.json")["added_tokens"]}
    write_json(
        folder / "tokenizer_config.json", config | {"added_tokens_decoder": added, "chat_template": CHAT}
    )
    tokenizer = AutoTokenizer.from_pretrained(folder)
    samples = texts([token["content"] for token in added.values()])

    for text in samples:
        ours, theirs = tokenizer(text)[0], expected.encode(text)
        assert (ours.ids, ours.word_ids) == (theirs.ids, theirs.word_ids), text
        # Here a token spans all the characters that were composed into it, and there only the first.
        assert ours.offsets == theirs.offsets or "\u0301" in text, text
        decoded, stream = tokenizer.decode(ours.ids), tokenizer.stream()
        assert "".join(map(stream.step, ours.ids)) + stream.finish() == decoded

    tokenizer.save_pretrained(tmp_path / "saved")
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path / "saved")
    ids = [encoding.ids for encoding in expected.encode_batch(samples)]
    assert saved(samples)["input_ids"] == ids
    assert AutoTokenizer.from_pretrained(tmp_path / "saved")(samples)["input_ids"] == ids
    assert tokenizer.batch_decode(ids) == saved.batch_decode(ids)
    messages = [{"role": "user", "content": text} for text in samples[:12]]
    assert (
        tokenizer.apply_chat_template(messages)["input_ids"]
        == saved.apply_chat_template(messages)["input_ids"]
    )


def test_llama_2_without_legacy_equals_transformers(tmp_path):
    """The key overrides the file, which would put a prefix after each special token."""
    file, config = llama_2(tmp_path)
    file.save(str(tmp_path / "tokenizer.json"))
    write_json(tmp_path / "tokenizer_config.json", config | {"legacy": False})
    samples = texts(["<s>", "</s>"])
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(samples)["input_ids"]
    assert AutoTokenizer.from_pretrained(tmp_path)(samples)["input_ids"] == expected
