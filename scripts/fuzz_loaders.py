"""Damages tokenizer folders at random. Each must then give a working tokenizer or a LoadError.

    python scripts/fuzz_loaders.py --seed 0 --count 5000

A case depends on its own number alone, so `--seed N --count 1` repeats case N.
"""

import argparse
import faulthandler
import json
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "formats")]

from class_folders import write_class_folder  # noqa: E402
from reference_folders import flagged, write_all, write_json  # noqa: E402

from tokmill import AutoTokenizer, LoadError, formats  # noqa: E402
from tokmill.formats.saving import save  # noqa: E402

SECONDS_PER_CASE = 60
TEXTS = ["Print  the usage.\n", " <s>a <extra_id_0> [MASK]</s>", "Grüße ｆ 世界 🦙\x00e\u0301", ""]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 0.5, 255, 70_000, (1 << 24) - 1, 1 << 24, 1 << 32, 1 << 70, float("inf")),
    *("", " ", "▁", "a", "a b", "<unk>", "A", "B", "(", "\ud800", "\x00", "AAAA", "first", "2.0", "Sequence"),
    *([], [None], ["a"], [0], ["a", "b"], ["a", 1], {}, {"content": "a"}, {"type": "NFC"}, {"Regex": "a*"}),
]


def write_originals(root: Path) -> list[Path]:
    folders = list(write_all(root).values())
    for name in ("Albert", "Bert", "CLIP", "Llama", "MBart50", "Qwen2", "Roberta", "Whisper", "XLMRoberta"):
        files = write_class_folder(root / name, name)
        write_json(files / "added_tokens.json", {"added": 5000})
        write_json(files / "special_tokens_map.json", {"pad_token": flagged("<pad>", rstrip=True)})
        write_json(files / "config.json", {"model_type": "t5", "vocab_size": 600})
        save(*formats.load(files), root / f"saved-{name}")
        folders += [files, root / f"saved-{name}"]
    return folders


def damaged_bytes(data: bytes, generator: random.Random) -> bytes:
    # Headers are at the ends, and so is a SentencePiece model's normalizer.
    near_an_end = generator.randrange(-min(200, len(data)), min(200, len(data))) % len(data)
    start = generator.choice([near_an_end, generator.randrange(len(data))])
    stop = generator.choice([start, start + 1, start + 1, start + 4, start + 40, len(data)])
    return data[:start] + generator.randbytes(generator.choice([0, 1, 1, 4])) + data[stop:]


def damaged_value(value: Any, generator: random.Random, depth: int = 0) -> Any:
    if isinstance(value, dict | list) and value and (depth == 0 or generator.random() < 0.85):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key, action = generator.choice(keys), generator.random()
        if action < 0.1:
            del value[key]
        elif action < 0.2:
            value[key] = value[generator.choice(keys)]
        else:
            value[key] = damaged_value(value[key], generator, depth + 1)
        return value
    if isinstance(value, str) and len(value) > 1000 and generator.random() < 0.8:
        # A charsmap that is still Base64.
        start = generator.choice([0, 4, generator.randrange(len(value) // 4) * 4])
        return value[:start] + "".join(generator.choices("A/+9zQ", k=4)) + value[start + 4 :]
    # A value of the same type gets past the parser, and so tests what lies behind it.
    alike = [odd for odd in ODD_VALUES if type(odd) is type(value)]
    return json.loads(
        json.dumps(generator.choice(alike if alike and generator.random() < 0.7 else ODD_VALUES))
    )


def damage(folder: Path, generator: random.Random) -> None:
    path = generator.choice(sorted(folder.iterdir()))
    if generator.random() < 0.03:
        path.unlink()
    elif path.suffix == ".json" and generator.random() < 0.85:
        value = json.loads(path.read_bytes())
        for _ in range(generator.choice([1, 1, 2, 4])):
            value = damaged_value(value, generator)
        path.write_text(json.dumps(value))
    else:
        path.write_bytes(damaged_bytes(path.read_bytes(), generator))


def outcome(folder: Path) -> str:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
    except LoadError as error:
        if str(folder) not in str(error):
            raise AssertionError("the error names no file") from error
        return "refused"
    try:
        ids = tokenizer(TEXTS, TEXTS[::-1], return_offsets_mapping=True, verbose=False)["input_ids"]
        tokenizer.batch_decode(ids)
    except ValueError as error:
        # A model may have no unknown token, and then refuses the texts that need one.
        if "outside the vocabulary" not in str(error):
            raise
    tokenizer.save_pretrained(folder / "saved")
    formats.load(folder / "saved")
    return "worked"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    faulthandler.enable()
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as root:
        originals = write_originals(Path(root))
        for case in range(arguments.seed, arguments.seed + arguments.count):
            faulthandler.dump_traceback_later(SECONDS_PER_CASE, exit=True)
            generator = random.Random(case)
            original = generator.choice(originals)
            folder = shutil.copytree(original, Path(root, f"case-{case}"))
            damage(folder, generator)
            try:
                outcomes[outcome(folder)] += 1
            except Exception:
                outcomes["failed"] += 1
                print(f"case {case}, from {original.name}:", traceback.format_exc(limit=-2), file=sys.stderr)
            shutil.rmtree(folder)
    print(dict(outcomes))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
