"""Compares ids and decoded text with transformers on real text, and accounts for every difference.

python scripts/compare_with_transformers.py CORPUS.jsonl... [--megabytes 10] [--models NAME...]
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import tokmill

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from references import PUBLISHED, References


def read(path: Path, megabytes: float) -> list[str]:
    texts, size = [], 0
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            texts.append(json.loads(line)["text"])
            size += len(texts[-1].encode())
            if size >= megabytes * 1e6:
                break
    return texts


def compare(references: References, texts: list[str]) -> Counter[str]:
    mine, theirs = references.mine, references.transformers
    outcomes: Counter[str] = Counter()
    for start in range(0, len(texts), 200):
        batch = texts[start : start + 200]
        rows = mine(batch, verbose=False)["input_ids"]
        for text, ids, expected in zip(batch, rows, theirs(batch, verbose=False)["input_ids"], strict=True):
            outcomes["equal" if ids == expected else references.explain(text, ids) or "WRONG IDS"] += 1
        outcomes["WRONG TEXT"] += sum(map(str.__ne__, mine.batch_decode(rows), theirs.batch_decode(rows)))
    return +outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--models", nargs="+", default=PUBLISHED)
    arguments = parser.parse_args()
    wrong = 0
    for name in arguments.models:
        references = References(name, tokmill.AutoTokenizer.from_pretrained(name))
        for path in arguments.corpora:
            outcomes = compare(references, read(path, arguments.megabytes))
            wrong += outcomes["WRONG IDS"] + outcomes["WRONG TEXT"]
            print(name, path.stem, dict(outcomes), flush=True)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
