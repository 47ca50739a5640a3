"""Templates that follow a language, a task or a flag."""

import pytest
import transformers
from class_folders import write_class_folder
from msgspec.structs import replace
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from tokmill import AddedToken, AutoTokenizer, formats
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.formats.languages import post_processors
from tokmill.formats.templates import layouts


def special_ids(pipeline, settings, target=False, **other):
    processors = post_processors(pipeline, replace(settings, other=settings.other | other), target=target)
    return [id for id in layouts(processors)[0] if id != "A"]


@pytest.mark.parametrize(("name", "code"), [("MBart", "ro_RO"), ("MBart50", "sl_SI"), ("Nllb", "fra_Latn")])
def test_source_and_target_languages(name, code, tmp_path):
    expected = transformers.AutoTokenizer.from_pretrained(write_class_folder(tmp_path, name))
    expected.save_pretrained(tmp_path)
    pipeline, settings = formats.load(tmp_path)
    assert special_ids(pipeline, settings, True) == expected(text_target="")["input_ids"]
    expected.tgt_lang = code
    assert special_ids(pipeline, settings, True, tgt_lang=code) == expected(text_target="")["input_ids"]
    assert special_ids(pipeline, settings, tgt_lang=code) == expected("")["input_ids"]
    with pytest.raises(ValueError, match="src_lang is 'fr', which is not one of"):
        special_ids(pipeline, settings, src_lang="fr")


def test_whisper_languages_by_name_and_by_code(tmp_path):
    pipeline, settings = formats.load(write_class_folder(tmp_path, "Whisper"))
    with pytest.raises(ValueError, match="no language 'cantonese'"):
        special_ids(pipeline, settings, language="cantonese")
    with pytest.raises(ValueError, match="task must be"):
        special_ids(pipeline, settings, task="sing")
    pipeline = with_added_tokens(pipeline, [AddedToken(f"<|{code}|>") for code in TO_LANGUAGE_CODE.values()])
    for name, code in TO_LANGUAGE_CODE.items():
        for language in (name.title(), code):
            assert (
                pipeline.added_tokens[special_ids(pipeline, settings, language=language)[1]].content
                == f"<|{code}|>"
            )


def test_one_end_changes_without_the_other(tmp_path):
    pipeline, settings = formats.load(write_class_folder(tmp_path, "Llama", add_bos_token=True))
    settings = replace(settings, other={})
    assert post_processors(pipeline, settings, target=True) is None
    assert special_ids(pipeline, settings, add_eos_token=True) == [1, 2]
    assert special_ids(pipeline, settings, add_bos_token=False) == []


@pytest.mark.parametrize("skip", [False, True])
def test_whisper_decodes_without_timestamps_or_a_skipped_prompt(skip):
    mine = AutoTokenizer.from_pretrained("openai/whisper-tiny")
    theirs = transformers.AutoTokenizer.from_pretrained("openai/whisper-tiny")
    transcript = mine.encode("<|0.00|> Hello<|1.00|><|1.00|> 世界<|2.50|>")
    prompt = mine.encode("<|startofprev|> Earlier words", add_special_tokens=False)
    rows = [transcript, prompt + transcript, prompt, transcript + prompt]
    expected = [theirs.decode(ids, skip_special_tokens=skip) for ids in rows]
    assert mine.batch_decode(rows, skip_special_tokens=skip) == expected
    for ids, text in zip(rows, expected, strict=True):
        stream = mine.stream(skip_special_tokens=skip)
        assert "".join(map(stream.step, ids)) + stream.finish() == text
