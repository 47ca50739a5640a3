"""Each engine's fastest public way to do each job. Start-up is timed through here, so it imports little.

A loader returns functions by job. All engines return the same thing for a job:
bulk, (ids, lengths or starts) as arrays; padded, (ids, mask) as matrices; the others, plain lists and text.
"""

import os

MAX_LENGTH = 128
CUT_AND_PADDED = {"truncation": True, "max_length": MAX_LENGTH, "padding": "max_length"}
IDS_ONLY = {"return_attention_mask": False, "return_token_type_ids": False}
SENTENCEPIECE_FILES = ("spiece.model", "sentencepiece.bpe.model", "tokenizer.model")


def _auto_tokenizer_jobs(tok: object) -> dict:
    tok.model_max_length = 10**9  # Or each run would warn that a document is too long for the model.

    def padded(texts: list[str]) -> tuple:
        batch = tok(texts, return_tensors="np", return_token_type_ids=False, **CUT_AND_PADDED)
        return batch["input_ids"], batch["attention_mask"]

    return {
        "tokenizer": tok,
        "lists": lambda texts: tok(texts, **IDS_ONLY)["input_ids"],
        "short": lambda text: tok.encode(text),
        "padded": padded,
        "pairs": lambda pair: tok(*pair, **IDS_ONLY)["input_ids"],
        "offsets": lambda texts: tok(texts, return_offsets_mapping=True, **IDS_ONLY)["offset_mapping"],
        "decode": lambda ids: tok.decode(ids, skip_special_tokens=True),
        "batch_decode": lambda rows: tok.batch_decode(rows, skip_special_tokens=True),
    }


def tokmill(folder: str) -> dict:
    from tokmill import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder)

    def stream(ids: list[int]) -> list[str]:
        stream = tok.stream(skip_special_tokens=True)
        return [*map(stream.step, ids), stream.finish()]

    return {
        **_auto_tokenizer_jobs(tok),
        "bulk": lambda texts: tok.encode_flat(texts),
        "count": lambda texts: tok.count(texts, add_special_tokens=False),
        "stream": stream,
    }


def transformers(folder: str) -> dict:
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder)
    jobs = _auto_tokenizer_jobs(tok)
    if not tok.is_fast:
        del jobs["offsets"]
    return {
        **jobs,
        "bulk": lambda texts: _flat(jobs["lists"](texts)),
        "count": lambda texts: list(map(len, tok(texts, add_special_tokens=False, **IDS_ONLY)["input_ids"])),
    }


def tokenizers(folder: str) -> dict:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    tok = Tokenizer.from_file(f"{folder}/tokenizer.json")

    def padded(texts: list[str]) -> tuple:
        tok.enable_truncation(MAX_LENGTH)
        tok.enable_padding(length=MAX_LENGTH)
        return _matrices(tok.encode_batch_fast(texts))

    def stream(ids: list[int]) -> list[str]:
        step = DecodeStream(skip_special_tokens=True).step
        return [step(tok, token_id) for token_id in ids]

    return {
        "bulk": lambda texts: _flat([row.ids for row in tok.encode_batch_fast(texts)]),
        "lists": lambda texts: [row.ids for row in tok.encode_batch_fast(texts)],
        "short": lambda text: tok.encode(text).ids,
        "padded": padded,
        "pairs": lambda pair: [row.ids for row in tok.encode_batch_fast(list(zip(*pair, strict=True)))],
        "offsets": lambda texts: [row.offsets for row in tok.encode_batch(texts)],
        "count": lambda texts: list(map(len, tok.encode_batch_fast(texts, add_special_tokens=False))),
        "decode": lambda ids: tok.decode(ids),
        "batch_decode": tok.decode_batch,
        "stream": stream,
    }


def tokenizers_1(folder: str) -> dict:
    from tokenizers import Padding, Tokenizer, Truncation, set_max_threads

    set_max_threads(_threads())
    tok = Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
    fixed = {"padding": Padding(length=MAX_LENGTH), "truncation": Truncation(MAX_LENGTH)}

    def bulk(texts: list[str]) -> tuple:
        import numpy as np

        # In parts, which is faster for it than one call on a whole corpus.
        parts = []
        for start in range(0, len(texts), 500):
            rows = tok.encode_batch(texts[start : start + 500])
            parts.append(_joined([np.from_dlpack(row.ids_dlpack) for row in rows]))
        return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))

    def padded(texts: list[str]) -> tuple:
        import numpy as np

        rows = tok.encode_batch(texts, **fixed)
        ids = np.array([np.from_dlpack(row.ids_dlpack) for row in rows])
        return ids, np.array([np.from_dlpack(row.attention_mask_dlpack) for row in rows])

    return {
        "bulk": bulk,
        "lists": lambda texts: [row.ids for row in tok.encode_batch(texts)],
        "short": lambda text: tok.encode(text).ids,
        "padded": padded,
        "pairs": lambda pair: [row.ids for row in tok.encode_batch(list(zip(*pair, strict=True)))],
        "count": lambda texts: list(map(len, tok.encode_batch(texts, add_special_tokens=False))),
        "decode": lambda ids: tok.decode(ids),
        "batch_decode": lambda rows: list(map(tok.decode, rows)),
        "stream": lambda ids: list(map(tok.decode_stream(skip_special_tokens=True).step, ids)),
    }


def sentencepiece(folder: str) -> dict:
    from sentencepiece import SentencePieceProcessor, ThreadPool

    (name,) = set(SENTENCEPIECE_FILES).intersection(os.listdir(folder))
    tok = SentencePieceProcessor(f"{folder}/{name}")
    pools: list[ThreadPool] = []

    def pooled(method: object, batch: list, **options: object) -> list:
        # Made on first use, since threads do not survive the fork that follows loading.
        if not pools:
            pools.append(ThreadPool(_threads()))
        return method(batch, thread_pool=pools[0], **options)

    def padded(texts: list[str]) -> tuple:
        import numpy as np

        ids, mask = np.zeros((2, len(texts), MAX_LENGTH), np.int32)
        for at, row in enumerate(pooled(tok.encode, texts, return_type="numpy")):
            ids[at, : len(row)], mask[at, : len(row)] = row[:MAX_LENGTH], 1
        return ids, mask

    return {
        "bulk": lambda texts: _joined(pooled(tok.encode, texts, return_type="numpy")),
        "lists": lambda texts: pooled(tok.encode, texts),
        "short": lambda text: tok.encode(text),
        "padded": padded,
        "offsets": lambda texts: [
            row["offsets"] for row in pooled(tok.encode, texts, return_type="offset_mapping")
        ],
        "count": lambda texts: list(map(len, pooled(tok.encode, texts, return_type="numpy"))),
        "decode": lambda ids: tok.decode(ids),
        "batch_decode": lambda rows: pooled(tok.decode, rows),
        # XLM-R's ids are those of its SentencePiece model plus one. Only the comparison adds it.
        "shift": int(name == "sentencepiece.bpe.model"),
    }


def gigatoken(folder: str) -> dict:
    import numpy as np
    from gigatoken import Tokenizer

    tok = Tokenizer(f"{folder}/tokenizer.json")
    encode, decode = tok.backend.encode, tok.backend.decode

    # It would take a forked process for one of many workers, and use one thread.
    def bulk(texts: list[str]) -> tuple:
        rows = tok.encode_batch(texts, parallel=True).layout
        return rows.content.data, rows.offsets.data

    def padded(texts: list[str]) -> tuple:
        ids, lengths = tok.encode_batch_padded(texts, 0, MAX_LENGTH, True, True, parallel=True)
        return ids, np.arange(MAX_LENGTH) < lengths[:, None]

    return {
        "bulk": bulk,
        "lists": lambda texts: tok.encode_batch_list(texts, parallel=True),
        "short": lambda text: encode(text).tolist(),
        "padded": padded,
        "count": lambda texts: np.diff(bulk(texts)[1]),
        "decode": lambda ids: decode(ids).decode(errors="replace"),
        "batch_decode": lambda rows: [decode(ids).decode(errors="replace") for ids in rows],
    }


def tokie(folder: str) -> dict:
    from tokie import Tokenizer

    tok = Tokenizer.from_json(f"{folder}/tokenizer.json")

    def padded(texts: list[str]) -> tuple:
        import numpy as np

        tok.enable_truncation(MAX_LENGTH)
        flat, lengths = tok.encode_batch_flat(texts)
        mask = np.arange(MAX_LENGTH) < lengths[:, None]
        ids = np.zeros(mask.shape, flat.dtype)
        ids[mask] = flat
        return ids, mask

    # Its offsets count bytes of the normalized text, which is another job.
    return {
        "bulk": tok.encode_batch_flat,
        "lists": lambda texts: [row.ids for row in tok.encode_batch(texts)],
        "short": lambda text: tok.encode(text).ids,
        "padded": padded,
        "pairs": lambda pair: [row.ids for row in map(tok.encode_pair, *pair)],
        "count": tok.count_tokens_batch,
        "decode": lambda ids: tok.decode(ids),
        "batch_decode": tok.decode_batch,
    }


def _threads() -> int:
    return int(os.environ["RAYON_NUM_THREADS"])


def _joined(rows: list) -> tuple:
    import numpy as np

    return np.concatenate(rows, dtype=np.int32), np.array(list(map(len, rows)))


def _flat(rows: list[list[int]]) -> tuple:
    import numpy as np

    return _joined([np.array(row, np.int32) for row in rows])


def _matrices(rows: list) -> tuple:
    import numpy as np

    return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])


LOADERS = {
    "tokmill": tokmill,
    "transformers": transformers,
    "tokenizers": tokenizers,
    "tokenizers-1": tokenizers_1,
    "sentencepiece": sentencepiece,
    "gigatoken": gigatoken,
    "tokie": tokie,
}


def peak_megabytes() -> float:
    """This process's own peak memory. `getrusage` would also count that of the process that started it."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
