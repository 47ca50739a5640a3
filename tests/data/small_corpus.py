"""A seeded corpus, and sizes that make it span many blocks and units."""

import gzip
import json
import random

from tokmill.data import documents, rows, sources, units

WORDS = [
    "the",
    "mill",
    "grinds",
    "Wörter",
    "日本語",
    "🙂",
    "</s>",
    "<|endoftext|>",
    '"quoted"',
    "line\n",
    "a\\b",
]
SMALL_SIZES = [(module, "BLOCK_BYTES", 1000) for module in (sources, rows)]
SMALL_SIZES += [(documents, "GROUP_BYTES", 500), (units, "UNIT_BYTES", 4000), (units, "FILE_COST", 100)]


def make_texts(count, seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices(WORDS, k=generator.choice([0, 1, 5, 20, 60]))) for _ in range(count)]


def json_lines(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()


def write_corpus(folder):
    """Writes a file that is cut into units, one that cannot be, and some small ones. Returns their texts."""
    texts = make_texts(220)
    folder.mkdir()
    (folder / "a.jsonl").write_bytes(json_lines(texts[:150]))
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(json_lines(texts[150:210])))
    for number, text in enumerate(texts[210:]):
        (folder / f"c{number}.txt").write_bytes(text.encode())
    return texts


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
