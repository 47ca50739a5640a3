"""Attributes and methods other than the call's options give what transformers gives."""

import copy
import inspect
import pickle

import numpy as np
import pytest
import transformers
from side_by_side import BERT, FAST, GPT2, MODELS, ROBERTA, SMOL, T5, load, plain

import tokmill
from tokmill.options import CALL_ORDER, ENCODE_ORDER
from tokmill.spec import ROLES

TEXT = "Brown fox , isn't it lazy ?"
ATTRIBUTES = [
    *ROLES,
    *(f"{role}_id" for role in ROLES),
    *[
        "SPECIAL_TOKENS_ATTRIBUTES",
        "added_tokens_decoder",
        "added_tokens_encoder",
        "all_special_ids",
        "all_special_tokens",
        "chat_control_tokens",
        "chat_template",
        "clean_up_tokenization_spaces",
        "extra_special_tokens",
        "extra_special_tokens_ids",
        "max_len_sentences_pair",
        "max_len_single_sentence",
        "model_input_names",
        "model_max_length",
        "name_or_path",
        "pad_token_type_id",
        "padding_side",
        "response_template",
        "sanitize_control_tokens",
        "special_tokens_map",
        "split_special_tokens",
        "truncation_side",
        "verbose",
        "vocab_size",
    ],
]
# docs/migrating.md lists these.
NOT_OFFERED = [
    "backend",
    "can_save_slow_tokenizer",
    "convert_added_tokens",
    "convert_to_native_format",
    "decoder",
    "files_loaded",
    "get_response_parser",
    "init_inputs",
    "model",
    "parse_response",
    "pretrained_vocab_files_map",
    "register_for_auto_class",
    "save_chat_templates",
    "save_vocabulary",
    "set_truncation_and_padding",
    "slow_tokenizer_class",
    "update_post_processor",
    "vocab_file",
    "vocab_files_names",
]
CALLS = {
    "len": len,
    "get_added_vocab": lambda tok: tok.get_added_vocab(),
    "tokenize": lambda tok: tok.tokenize(TEXT),
    "one id": lambda tok: tok.convert_ids_to_tokens(50),
    "array of ids": lambda tok: tok.convert_ids_to_tokens(np.array(tok.encode(TEXT))),
    "ids without specials": lambda tok: tok.convert_ids_to_tokens(tok.encode(TEXT), True),
    "tokens": lambda tok: tok.convert_tokens_to_ids([*tok.tokenize(TEXT), "no such token"]),
    "unknown token": lambda tok: tok.convert_tokens_to_ids("no such token"),
    "no tokens": lambda tok: (tok.convert_tokens_to_ids([]), tok.convert_ids_to_tokens([])),
    "join": lambda tok: tok.convert_tokens_to_string(tok.tokenize(TEXT)),
    "clean up": lambda tok: tok.clean_up_tokenization(TEXT + " I 'm ' a . do not"),
    "mask": lambda tok: tok.get_special_tokens_mask(np.array(tok.encode(TEXT, "b")), None, True),
    "count specials": lambda tok: (tok.num_special_tokens_to_add(), tok.num_special_tokens_to_add(True)),
    "encode by position": lambda tok: tok.encode(TEXT, None, True, False, True, 5, 0, None, "np"),
    "call by position": lambda tok: tok([TEXT], None, None, None, False, False, True, 4),
    "tokenizer_kwargs": lambda tok: tok(TEXT, tokenizer_kwargs={"truncation": True, "max_length": 4}),
    "target alone": lambda tok: tok(text_target=TEXT, text_pair_target="b"),
    "target length": lambda tok: tok(TEXT, text_target=TEXT, max_length=6, max_target_length=4),
    "decode": lambda tok: [
        tok.decode(tok.encode(TEXT), skip, clean_up_tokenization_spaces=clean_up)
        for skip in (False, True)
        for clean_up in (None, False, True)
    ],
    "decode with spaces": lambda tok: tok.decode(tok.encode(TEXT), spaces_between_special_tokens=False),
    "decode one": lambda tok: [tok.decode(260), tok.decode(np.int64(260)), tok.decode(np.array(260))],
    "decode nothing": lambda tok: [tok.decode([]), tok.decode([[]]), tok.batch_decode([[], [260]])],
    "decode containers": lambda tok: [
        decode(ids)
        for decode in (tok.decode, tok.batch_decode)
        for rows in [np.arange(260, 266).reshape(2, 3)]
        for ids in (
            rows,
            rows.T,
            rows[0],
            rows.astype("uint16"),
            list(rows),
            tuple(rows[0]),
            [(260,), (261, 262)],
        )
    ],
}


@pytest.mark.parametrize("name", MODELS)
def test_attributes_and_calls_equal_transformers(name, locate):
    mine, theirs = load(locate(name))
    # ByT5's named tokens are flagged as special here.
    for attribute in set(ATTRIBUTES) - {"added_tokens_decoder" if name == "byt5" else None}:
        assert plain(getattr(mine, attribute)) == plain(getattr(theirs, attribute)), attribute
    for what, call in CALLS.items():
        assert plain(call(mine)) == plain(call(theirs)), what
    assert mine.get_vocab() == theirs.get_vocab()


@pytest.mark.parametrize("name", FAST)
def test_every_public_name_is_there_or_listed(name, locate):
    mine, theirs = load(locate(name))
    missing = {name for name in dir(theirs) if not name.startswith("_") and not hasattr(mine, name)}
    assert missing <= set(NOT_OFFERED)
    for key in "do_lower_case", "strip_accents", "tokenize_chinese_chars", "trim_offsets", "add_prefix_space":
        if key in vars(theirs) and name != T5 and "t5" not in name:
            assert getattr(mine, key) == getattr(theirs, key), key
    assert mine.tokenize(TEXT, "b", True, max_length=4) == theirs.tokenize(TEXT, "b", True, max_length=4)
    assert mine.convert_ids_to_tokens([10**6]) == theirs.convert_ids_to_tokens([10**6])
    assert mine.decode({"input_ids": [260, 270]}) == theirs.decode({"input_ids": [260, 270]})


def positional(method):
    parameters = inspect.signature(method).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]


def test_arguments_have_transformers_names_and_order():
    for mine, theirs in load(T5), [tokenizer("a") for tokenizer in load(T5)]:
        skipped = {*dir(dict), "apply_chat_template", "train_new_from_iterator"}
        names = [name for name in dir(theirs) if not name.startswith("_") and name not in skipped]
        for name in [*names, "__call__"]:
            if inspect.ismethod(getattr(mine, name, None)):
                got = [
                    *positional(getattr(mine, name)),
                    *{"__call__": CALL_ORDER, "encode": ENCODE_ORDER}.get(name, ()),
                ]
                expected = positional(getattr(theirs, name))
                assert got[: len(expected)] == expected, name


def changes(token):
    """`token` is either library's AddedToken."""
    yield lambda tok: tok.add_tokens(["<row>", "newword", "<row>", ""])
    yield lambda tok: tok.add_tokens("newword")
    yield lambda tok: tok.add_tokens([])
    yield lambda tok: tok.add_tokens(token("<left>", lstrip=True, normalized=False))
    yield lambda tok: tok.add_tokens([token("solo", single_word=True), token("<right>", rstrip=True)])
    yield lambda tok: tok.add_tokens(["<mark>", token("<flag>")], special_tokens=True)
    yield lambda tok: tok.add_tokens("fox")
    yield lambda tok: tok.add_special_tokens({})
    yield lambda tok: tok.add_special_tokens(
        {"pad_token": "[FILL]", "sep_token": token("<cut>", rstrip=True)}
    )
    yield lambda tok: tok.add_special_tokens({"extra_special_tokens": ["<a>", "<b>"]}, False)
    yield lambda tok: tok.add_special_tokens({"additional_special_tokens": ["<b>", "<row>"]})
    yield lambda tok: setattr(tok, "pad_token", tok.sep_token)
    yield lambda tok: setattr(tok, "pad_token_id", tok.convert_tokens_to_ids("<a>"))
    yield lambda tok: setattr(tok, "extra_special_tokens", ["<b>"])
    yield lambda tok: setattr(tok, "extra_special_tokens_ids", tok.convert_tokens_to_ids(["<mark>", "<b>"]))
    yield lambda tok: setattr(tok, "mask_token", None)
    yield lambda tok: setattr(tok, "padding_side", "left")
    yield lambda tok: setattr(tok, "model_max_length", 200)
    yield lambda tok: setattr(tok, "model_input_names", ["input_ids"])


def behaviour(tok):
    text = "a<row> newword  <left> solo solos<right>  fox<mark><flag> [FILL]<cut> <a><b>"
    ids = tok.encode(text)
    names = "all_special_tokens", "all_special_ids", "special_tokens_map", "pad_token_id", "vocab_size"
    return plain(
        {name: getattr(tok, name) for name in names}
        | {"added": tok.added_tokens_decoder, "len": len(tok), "ids": ids}
        | {"text": tok.decode(ids), "skipped": tok.decode(ids, skip_special_tokens=True)}
        | {"tokens": tok.convert_ids_to_tokens(ids)}
        | {"padded": tok.pad_token and tok([text, "a"], padding="max_length", max_length=99)}
    )


@pytest.mark.parametrize("name", ["t5", "mt5", "codet5", "generic", BERT, GPT2])
def test_changes_equal_transformers_and_survive_saving(name, locate, tmp_path):
    original, theirs = load(locate(name))
    before = behaviour(original)
    mine, foreign, theirs = copy.copy(original), copy.deepcopy(original), copy.deepcopy(theirs)
    steps = zip(changes(tokmill.AddedToken), changes(transformers.AddedToken), strict=True)
    for number, (own_change, change) in enumerate(steps):
        assert own_change(mine) == change(foreign) == change(theirs), number
        assert behaviour(mine) == behaviour(theirs), number
    assert foreign.digest == mine.digest
    assert behaviour(original) == before
    assert behaviour(pickle.loads(pickle.dumps(mine))) == behaviour(theirs)
    mine.save_pretrained(tmp_path)
    for library in tokmill, transformers:
        saved = behaviour(library.AutoTokenizer.from_pretrained(tmp_path))
        for key in "ids", "text", "skipped", "padded", "len", "added":
            assert saved[key] == behaviour(mine)[key], (library, key)


def test_byt5_changes(locate, tmp_path):
    mine, theirs = map(copy.deepcopy, load(locate("byt5")))
    for tok in mine, theirs:
        assert tok.add_tokens(["<row>", "čaj"]) == 2
        assert tok.add_special_tokens({"sep_token": "<cut>"}) == 1
    text = "a<row>čaj <cut> é"
    mine.save_pretrained(tmp_path)
    for tok in mine, pickle.loads(pickle.dumps(mine)), tokmill.AutoTokenizer.from_pretrained(tmp_path):
        assert tok.encode(text) == theirs.encode(text)
        assert tok.decode(tok.encode(text), skip_special_tokens=True) == "a<row>čaj  é"
        assert len(tok) == len(theirs)


@pytest.mark.parametrize("name", ["byt5", "t5", "codet5", "generic", BERT])
def test_ids_go_into_the_template(name, locate):
    tok = load(locate(name))[0]
    for texts in ["a b"], ["a b", "c"], ["a</s>"]:
        bare = [tok.encode(text, add_special_tokens=False) for text in texts]
        result = tok(*texts, return_special_tokens_mask=True)
        assert tok.build_inputs_with_special_tokens(*bare) == result.input_ids
        assert tok.get_special_tokens_mask(*bare) == result.special_tokens_mask


def test_one_more_message():
    history, message = [{"role": "user", "content": "Hi"}], {"role": "assistant", "content": "Hello"}
    for arguments in [message], [message, history]:
        got, expected = (tok.encode_message_with_chat_template(*arguments) for tok in load(SMOL))
        assert got == expected


def test_tensors_in_and_out():
    torch = pytest.importorskip("torch")
    ids = torch.arange(50, 56).reshape(2, 3)
    rows = [
        {"input_ids": ids[0], "label": torch.tensor(1, dtype=torch.int32), "weight": torch.tensor(0.5)},
        {"input_ids": ids[1, :1], "label": torch.tensor(0, dtype=torch.int32), "weight": torch.tensor(2.0)},
    ]
    masked = [{"input_ids": [5, 6], "attention_mask": torch.ones(1, 2, 2, dtype=torch.bool)}] * 2
    for call in [
        lambda tok: [tok.decode(each) for each in (ids, ids[0], ids[0, 0], list(ids), list(ids[0]), ids.T)],
        lambda tok: tok.batch_decode(ids[:, :0]),
        lambda tok: tok.convert_ids_to_tokens(list(torch.tensor([0, 50, 2])), skip_special_tokens=True),
        lambda tok: tok.get_special_tokens_mask(list(torch.tensor([0, 50])), already_has_special_tokens=True),
        lambda tok: tok(["a", "b c"], padding=True, return_length=True, return_tensors="pt").to("cpu"),
        lambda tok: tok("a b").convert_to_tensors("pt", prepend_batch_axis=True),
        lambda tok: tok.pad([dict(row) for row in rows]),
        lambda tok: tok.pad([dict(row) for row in masked]),
        lambda tok: tok.pad({"input_ids": ids[0]}, "max_length", 5),
        lambda tok: tok.pad([{"input_ids": [5], "label": 0.5}], return_tensors="pt"),
    ]:
        got, expected = (plain(call(tok)) for tok in load(ROBERTA))
        assert got == expected, inspect.getsource(call)


def test_pad_never_fills_rows_that_it_was_not_asked_to():
    tok = load(T5)[0]
    for options in {"padding": False}, {"padding": "max_length", "max_length": 2}:
        for rows in [[5, 6, 7], [5]], [[5], [5, 6, 7]]:
            with pytest.raises(ValueError, match="differ in length"):
                tok.pad({"input_ids": rows}, return_tensors="np", **options)
    assert tok.pad({"input_ids": [[5, 6, 7]]}, "max_length", 2, return_tensors="np").input_ids.shape == (1, 3)


def test_the_result_is_a_dict_with_transformers_extras():
    mine, theirs = (tok(["a b", "c"], padding=True) for tok in load(BERT))
    assert [row.tokens for row in mine[:1]] == [row.tokens for row in theirs[:1]]
    assert mine[-1].ids == theirs[-1].ids
    assert len(mine[0]) == len(theirs[0])
    assert (mine | {"labels": [1, 0]}).word_ids(1) == theirs.word_ids(1)
    padded = load(BERT)[0].pad(dict(mine))
    assert padded[1:] == load(BERT)[1].pad(dict(theirs))[1:]
    with pytest.raises(ValueError, match="no alignment"):
        padded.word_ids()
    assert not hasattr(mine, "labels")
    columns = {"input_ids": [1, 2]}
    arguments = {"data": columns, "tensor_type": "np", "prepend_batch_axis": True}
    assert plain(tokmill.BatchEncoding(**arguments)) == plain(transformers.BatchEncoding(**arguments))
    mine.data = columns
    assert mine == columns
    assert mine.tokens(1) == theirs.tokens(1)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_of_a_result_keep_the_alignment_of_the_call(duplicate):
    tok, texts = copy.copy(load(BERT)[0]), ["unbelievably lazy", "fox"]
    result, expected = tok(texts, padding=True), load(BERT)[1](texts, padding=True)
    texts.clear()
    tok.add_tokens("unbelievably lazy")
    result.note = "kept"
    other = duplicate(duplicate(result))
    assert (other, other.note) == (result, "kept")
    other["input_ids"] = None
    assert result.input_ids == expected.input_ids
    for row in 0, 1:
        other.word_ids(row).clear()
        assert other.word_ids(row) == expected.word_ids(row)
        assert other.tokens(row) == expected.tokens(row)
        assert other[row].offsets == expected[row].offsets
        assert other.char_to_token(row, 2) == expected.char_to_token(row, 2)


def test_a_pickle_depends_on_the_settings_alone():
    tok = tokmill.AutoTokenizer.from_pretrained("byt5")
    before, digest = pickle.dumps(tok), tok.digest
    tok.decode(tok.convert_tokens_to_ids(tok(["a"], padding=True).tokens()))
    tok.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
    assert pickle.dumps(tok) == before
    tok.sanitize_control_tokens, tok.note = True, "mine"
    other = pickle.loads(pickle.dumps(tok))
    assert (other.sanitize_control_tokens, other.note) == (True, "mine")
    assert other.digest == tok.digest != digest


def test_config_keys(tmp_path):
    tok = tokmill.AutoTokenizer.from_pretrained("byt5", response_template={"a": 1}, image_token="<image>")
    assert tok.response_template is None
    assert tok.init_kwargs["response_template"] == {"a": 1}
    assert tok.image_token_id == tok.convert_tokens_to_ids("<image>") == 259
    tok.image_token_id = 260
    assert tok.image_token == "<extra_id_0>"
    tok.model_max_length = float("inf")
    assert tok.encode("a", truncation=True) == tok.encode("a") == [100, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tok: tok(), ValueError, "text_target"),
        (lambda tok: tok("a", max_lenght=4), TypeError, "did you mean 'max_length'"),
        (lambda tok: tok("a", None, None, None, True, add_special_tokens=True), TypeError, "multiple values"),
        (lambda tok: tok.encode("a", *[None] * 9), TypeError, "too many"),
        (lambda tok: tok(["a", None]), TypeError, "text 1 has the type NoneType"),
        (lambda tok: tok(b"a"), TypeError, "got a bytes"),
        (lambda tok: tok("ab\ud800"), ValueError, "2"),
        (lambda tok: tok(["a"], ["b", "c"]), ValueError, "1 texts but 2"),
        (lambda tok: tok("a b", is_split_into_words=True), TypeError, "list of str"),
        (lambda tok: tok("a", padding="yes"), ValueError, "longest"),
        (lambda tok: tok("a", max_length=-1), ValueError, "negative"),
        (lambda tok: tok("a", max_length=1), ValueError, "no room for the 2 special"),
        (lambda tok: tok("a", return_tensors="tf"), ValueError, '"np", "pt"'),
        (lambda tok: tok(["a", "a b"], return_tensors="np"), ValueError, "padding=True"),
        (
            lambda tok: tok("a b c", max_length=4, stride=2, return_overflowing_tokens=True),
            ValueError,
            "lower",
        ),
        (lambda tok: tok.decode("text"), TypeError, "not text"),
        (lambda tok: tok.decode(["a", "b"]), TypeError, "not text"),
        (lambda tok: tok.decode([1.5]), TypeError, "float|integer"),
        (lambda tok: tok.decode([-1]), ValueError, "-1"),
        (lambda tok: tok.decode([1], skip_special=True), TypeError, "skip_special"),
        (lambda tok: tok.convert_tokens_to_ids(["a", None]), TypeError, "NoneType"),
        (lambda tok: tok.pad([[1, 2], [3]]), TypeError, "list of mappings"),
        (lambda tok: tok.pad({"labels": [[1]]}), ValueError, "input_ids"),
        (lambda tok: tok.pad({"input_ids": [[1]], "labels": []}), ValueError, "0 rows"),
        (lambda tok: tok.add_tokens({"<a>", "<b>"}), TypeError, "not a set"),
        (lambda tok: tok.add_tokens(["<a>", 1]), TypeError, "not int"),
        (lambda tok: tok.add_special_tokens({"pad_token": "<a>", "pad": "<b>"}), ValueError, "pad_token"),
        (lambda tok: setattr(tok, "pad_token_id", 10**6), ValueError, "no token"),
        (lambda tok: tok.save_pretrained("unused", None, "prefix"), ValueError, "filename_prefix"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(call, error, message, locate):
    tok = copy.copy(load(locate("codet5"))[0])
    with pytest.raises(error, match=message):
        call(tok)
    assert tok.digest == load(locate("codet5"))[0].digest


def test_padding_needs_a_pad_token():
    with pytest.raises(ValueError, match="eos_token"):
        load(GPT2)[0]("a", padding=True)


def test_tokens_added_one_by_one_keep_the_ids_of_the_model():
    tok = tokmill.AutoTokenizer.from_pretrained("google-t5/t5-small")
    the, table, size = *tok.convert_tokens_to_ids(["▁the", "▁table"]), len(tok)
    tokens = ["▁the", "first new", "▁table", "second new"]
    for token in tokens:
        tok.add_tokens(token)
    assert [tok.get_added_vocab()[token] for token in tokens] == [the, size, table, size + 1]


def test_set_prefix_tokens_changes_only_what_it_is_given():
    name, options = "openai/whisper-tiny", {"language": "german", "task": "transcribe"}
    ours = tokmill.AutoTokenizer.from_pretrained(name, **options)
    theirs = transformers.AutoTokenizer.from_pretrained(name, **options)
    for change in ({"language": "french"}, {"task": "translate"}, {"predict_timestamps": True}):
        ours.set_prefix_tokens(**change)
        theirs.set_prefix_tokens(**change)
        assert ours.encode("Bonjour") == theirs.encode("Bonjour")
