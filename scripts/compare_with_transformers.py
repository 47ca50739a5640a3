"""Compares ids and decoded text with transformers on real text, and accounts for every difference.

python scripts/compare_with_transformers.py CORPUS.jsonl... [--megabytes 10] [--models NAME...]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import tokmill

REPOSITORY = Path(__file__).parents[1]
sys.path[:0] = [str(REPOSITORY), str(REPOSITORY / "tests")]
from references import PUBLISHED, References  # noqa: E402

from benchmarks.corpora import read  # noqa: E402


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
