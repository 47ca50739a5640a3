"""The rest of the interface. Each entry takes a tokenizer and documents, and gives a call and its inputs."""

import copy
import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

Timed = tuple[Callable[[Any], Any], list]


def batches(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def lines(documents: list[str]) -> list[str]:
    return [line for document in documents for line in document.splitlines() if len(line.strip()) > 15]


def _ids(tok: Any, texts: list[str]) -> list[list[int]]:
    return tok(texts)["input_ids"]


def _pad(tok: Any, documents: list[str]) -> Timed:
    features = [{"input_ids": ids, "attention_mask": [1] * len(ids)} for ids in _ids(tok, lines(documents))]
    return partial(tok.pad, return_tensors="np"), batches(features, 32)


def _chat(tok: Any, documents: list[str], **options: Any) -> Timed:
    turns = [
        {"role": ("user", "assistant")[at % 2], "content": line} for at, line in enumerate(lines(documents))
    ]
    return partial(tok.apply_chat_template, add_generation_prompt=True, **options), batches(turns, 6)


def _datasets_map(tok: Any, documents: list[str]) -> Timed:
    import datasets

    datasets.disable_progress_bars()

    def tokenize(dataset: Any) -> Any:
        return dataset.map(lambda rows: tok(rows["text"], truncation=True, max_length=512), batched=True)

    return tokenize, [datasets.Dataset.from_dict({"text": documents})]


def _save(tok: Any, _: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tok.save_pretrained(folder)


def _add_tokens(tok: Any, word: str) -> list[int]:
    tok.add_tokens([f"<{word}>"])
    return tok.encode(f"a <{word}>")


def _windows(tok: Any, documents: list[str]) -> Timed:
    options = {"truncation": "only_second", "max_length": 384, "stride": 128, "padding": "max_length"}
    extras = {"return_overflowing_tokens": True, "return_offsets_mapping": True}
    return lambda texts: tok(["What is it for?"] * len(texts), texts, **options, **extras), batches(
        documents, 16
    )


def _word_ids(tok: Any, rows: list[list[str]]) -> list:
    batch = tok(rows, is_split_into_words=True)
    return [batch.word_ids(row) for row in range(len(rows))]


def _label_arrays(tok: Any, documents: list[str]) -> Timed:
    rows = [
        tok(texts, padding=True, return_tensors="np")["input_ids"] for texts in batches(lines(documents), 32)
    ]
    return partial(tok.batch_decode, skip_special_tokens=True), rows


CALLS: dict[str, Callable[[Any, list[str]], Timed]] = {
    "call": lambda tok, documents: (tok, lines(documents)),
    "call_batch": lambda tok, documents: (tok, batches(lines(documents), 32)),
    "text_target": lambda tok, documents: (lambda text: tok(text, text_target=text[::-1]), documents),
    "windows": _windows,
    "word_ids": lambda tok, documents: (
        partial(_word_ids, tok),
        batches(list(map(str.split, lines(documents))), 32),
    ),
    "char_to_token": lambda tok, documents: (lambda text: tok(text).char_to_token(10), lines(documents)),
    "tokenize": lambda tok, documents: (tok.tokenize, documents),
    "pad": _pad,
    "special_tokens_mask": lambda tok, documents: (
        partial(tok.get_special_tokens_mask, already_has_special_tokens=True),
        _ids(tok, documents),
    ),
    "ids_to_tokens": lambda tok, documents: (tok.convert_ids_to_tokens, _ids(tok, documents)),
    "tokens_to_ids": lambda tok, documents: (tok.convert_tokens_to_ids, list(map(tok.tokenize, documents))),
    "tokens_to_string": lambda tok, documents: (
        tok.convert_tokens_to_string,
        list(map(tok.tokenize, documents)),
    ),
    "decode_one_id": lambda tok, documents: (tok.decode, _ids(tok, documents)[0]),
    "decode_arrays": _label_arrays,
    "get_vocab": lambda tok, documents: (lambda _: tok.get_vocab(), documents[:3]),
    "add_tokens": lambda tok, documents: (partial(_add_tokens, tok), [text[:20] for text in documents[:3]]),
    "pickle": lambda tok, documents: (lambda _: pickle.loads(pickle.dumps(tok)).encode("a"), [None]),
    "deepcopy": lambda tok, documents: (lambda _: copy.deepcopy(tok).encode("a"), [None]),
    "save_pretrained": lambda tok, documents: (partial(_save, tok), [None]),
    "chat": _chat,
    "chat_text": partial(_chat, tokenize=False),
    "datasets_map": _datasets_map,
    "truncate": lambda tok, documents: (partial(tok, truncation=True, max_length=512), ["".join(documents)]),
    # transformers has neither of these.
    "chunk": lambda tok, documents: (lambda text: tok.chunk(text, 128), documents),
    "token_bytes": lambda tok, documents: (tok.token_bytes, _ids(tok, documents)[0]),
}
