"""Each of transformers' tokenizer classes gives transformers' results, or is refused by name."""

import re
from pathlib import Path

import pytest
import transformers
from class_folders import write_class_folder
from reference_folders import read_json, write_json
from transformers.models.auto import tokenization_auto

from tokmill import AutoTokenizer, LoadError, formats
from tokmill.formats.families import FAMILIES, REFUSED, stem
from tokmill.formats.model_types import class_for, is_mislabelled

TEXTS = ["Print the Usage, then exit.", "add_argument('--count', default=123)", "Grüße aus Köln", ""]
NEED_TOKENIZER_JSON = [name for name, family in FAMILIES.items() if family.layout is None]
# A name from transformers 4 that version 5 no longer has.
RENAMED = {"MT5": "T5"}


def results(tokenizer, offsets):
    special = max(tokenizer.all_special_tokens)
    options = {"return_token_type_ids": True, "return_offsets_mapping": offsets}
    return {
        "singles": dict(tokenizer([*TEXTS, f"the value{special}"], **options)),
        "pair": dict(tokenizer(TEXTS[0], TEXTS[1], **options)),
        "decoded": tokenizer.decode(tokenizer.encode(TEXTS[0]), skip_special_tokens=True),
        "size": len(tokenizer),
        "roles": dict(tokenizer.special_tokens_map),
        "special ids": sorted(tokenizer.all_special_ids),
        "inputs": list(tokenizer.model_input_names),
        "padding side": tokenizer.padding_side,
        "padding type": tokenizer.pad_token_type_id,
        "limit": tokenizer.model_max_length,
    }


def reference(folder, name):
    class_name = "PreTrainedTokenizerFast" if name == "PreTrained" else f"{RENAMED.get(name, name)}Tokenizer"
    # This class reads vocab.json and merges.txt only where it is told to.
    told = name == "Qwen3_5" and not (folder / "tokenizer.json").exists()
    paths = {"vocab": str(folder / "vocab.json"), "merges": str(folder / "merges.txt")} if told else {}
    return tokenization_auto.tokenizer_class_from_name(class_name).from_pretrained(folder, **paths)


@pytest.mark.parametrize("name", FAMILIES)
def test_class_equals_transformers(name, tmp_path):
    files = write_class_folder(tmp_path / "files", name)
    expected = reference(files, name)
    if name in NEED_TOKENIZER_JSON:
        with pytest.raises(LoadError, match=f"{name}Tokenizer needs tokenizer.json"):
            formats.load(files)
    else:
        assert results(AutoTokenizer.from_pretrained(files), False) == results(expected, False)

    expected.save_pretrained(tmp_path / "theirs")
    expected = reference(tmp_path / "theirs", name)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "theirs")
    assert results(tokenizer, expected.is_fast) == results(expected, expected.is_fast)

    tokenizer.save_pretrained(tmp_path / "ours")
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path / "ours")
    assert results(saved, expected.is_fast) == results(expected, expected.is_fast)
    assert formats.load(tmp_path / "ours")[0] == tokenizer.pipeline


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("Albert", {"do_lower_case": False, "keep_accents": True}),
        ("Bert", {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False}),
        ("CodeGen", {"add_prefix_space": True}),
        ("DebertaV2", {"do_lower_case": True, "split_by_punct": True}),
        ("GPT2", {"add_prefix_space": True, "add_bos_token": True}),
        ("Llama", {"legacy": True, "add_bos_token": True, "add_eos_token": True}),
        ("Llama", {"add_prefix_space": False}),
        ("MBart", {"src_lang": "ro_RO"}),
        ("MBart50", {"src_lang": "sl_SI"}),
        ("Nllb", {"src_lang": "fra_Latn", "legacy_behaviour": True}),
        ("Qwen2", {"add_prefix_space": True}),
        ("Roberta", {"add_prefix_space": True, "trim_offsets": False}),
        ("T5", {"eos_token": "</s>", "pad_token": "<blank>", "padding_side": "left", "model_max_length": 7}),
        ("Whisper", {"language": "German", "task": "translate", "predict_timestamps": True}),
        ("XLNet", {"do_lower_case": True}),
    ],
)
def test_options_override_tokenizer_json(name, keys, tmp_path):
    reference(write_class_folder(tmp_path / "files", name), name).save_pretrained(tmp_path / "json")
    for folder in [tmp_path / "json"] + ([] if name in NEED_TOKENIZER_JSON else [tmp_path / "files"]):
        offsets = folder.name == "json"
        expected = results(transformers.AutoTokenizer.from_pretrained(folder, **keys), offsets)
        tokenizer = AutoTokenizer.from_pretrained(folder, **keys)
        assert results(tokenizer, offsets) == expected
        tokenizer.save_pretrained(tmp_path / "ours")
        assert results(transformers.AutoTokenizer.from_pretrained(tmp_path / "ours"), offsets) == expected
        assert results(AutoTokenizer.from_pretrained(tmp_path / "ours"), offsets) == expected


def test_every_class_of_transformers_is_decided():
    sources = Path(transformers.__file__).parent.glob("models/*/tokenization_*.py")
    pattern = re.compile(r"^class (\w+Tokenizer\w*)\((?!ModelOutput)", re.MULTILINE)
    names = {name for path in sources for name in pattern.findall(path.read_text(encoding="utf-8"))}
    assert len(names) > 80
    assert {stem(name) for name in names} - FAMILIES.keys() - REFUSED.keys() == set()


def test_model_types_equal_transformers():
    for model_type, class_name in tokenization_auto.TOKENIZER_MAPPING_NAMES.items():
        if class_name is not None:
            is_generic = class_name in ("TokenizersBackend", "MistralCommonBackend")
            assert class_for(model_type) == ("PreTrained" if is_generic else stem(class_name))
            assert class_for(model_type) in FAMILIES.keys() | REFUSED.keys()
        assert is_mislabelled(model_type) == (
            model_type in tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
        )


def test_docs_list_every_class():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    supported, refused = (set(re.findall(r"\w+", part)) for part in page.split("## Refused"))
    assert FAMILIES.keys() - supported == {"PreTrained"}
    assert REFUSED.keys() - refused == set()


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name(name, tmp_path):
    write_class_folder(tmp_path, "Bert", tokenizer_class=f"{name}Tokenizer")
    with pytest.raises(LoadError, match=f"tokenizer_config.json: {name}Tokenizer is not supported, because"):
        formats.load(tmp_path)


def test_refused_by_model_type(tmp_path):
    write_json(tmp_path / "config.json", {"model_type": "marian"})
    with pytest.raises(LoadError, match="MarianTokenizer is not supported"):
        formats.load(tmp_path)


def test_infilling_is_refused_until_it_is_turned_off(tmp_path):
    write_class_folder(tmp_path, "CodeLlama", fill_token="<FILL_ME>")
    with pytest.raises(LoadError, match="fill_token=None"):
        formats.load(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path, fill_token=None).encode("a")[0] == 1


@pytest.mark.parametrize("trust", [False, True])
def test_remote_code_is_refused_and_never_run(trust, tmp_path):
    reference(write_class_folder(tmp_path, "GPT2"), "GPT2").save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    remote = {"tokenizer_class": "OwnTokenizer", "auto_map": {"AutoTokenizer": ["own.OwnTokenizer", None]}}
    write_json(tmp_path / "tokenizer_config.json", remote)
    with pytest.raises(LoadError, match="OwnTokenizer is remote code"):
        formats.load(tmp_path, trust_remote_code=trust)
    assert formats.load(tmp_path, trust_remote_code=trust, tokenizer_class="PreTrainedTokenizerFast")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("declared", "model_config"),
    [
        ("RobertaTokenizer", {"model_type": "t5"}),
        ("RobertaTokenizerFast", {}),
        (None, {"model_type": "t5", "tokenizer_class": "RobertaTokenizer"}),
        (None, {"model_type": "bart"}),
        (None, {"model_type": "llama"}),
        ("PreTrainedTokenizerFast", {"model_type": "qwen2"}),
        ("PreTrainedTokenizerFast", {"model_type": "gpt2"}),
        ("GPT2Tokenizer", {"model_type": "granite"}),
        ("LlamaTokenizerFast", {"model_type": "llama"}),
        ("LlamaTokenizer", {"model_type": "phi3"}),
        ("UnheardOfTokenizer", {}),
    ],
)
def test_class_is_chosen_as_in_transformers(declared, model_config, tmp_path):
    reference(write_class_folder(tmp_path, "Roberta"), "Roberta").save_pretrained(tmp_path)
    write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": declared} if declared else {})
    write_json(tmp_path / "config.json", model_config)
    expected = type(transformers.AutoTokenizer.from_pretrained(tmp_path)).__name__
    assert formats.load(tmp_path)[1].tokenizer_class == expected.replace(
        "TokenizersBackend", "PreTrainedTokenizerFast"
    )


def test_a_template_that_differs_from_its_class_is_followed(tmp_path):
    reference(write_class_folder(tmp_path, "Bert"), "Bert").save_pretrained(tmp_path)
    document = read_json(tmp_path / "tokenizer.json")
    del document["post_processor"]["single"][0]
    write_json(tmp_path / "tokenizer.json", document)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer.encode("") == [tokenizer.sep_token_id]
