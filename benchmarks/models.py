"""The tokenizer folders that are timed: published ones, and stand-ins for those that are gated or gone."""

import shutil
from pathlib import Path

from benchmarks import corpora, environments
from benchmarks.cache import cached

PUBLISHED = {
    "t5-small": "google-t5/t5-small",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
KINDS = {
    "t5-small": "Unigram",
    "xlm-roberta": "Unigram",
    "mt5-style": "Unigram",
    "bert": "WordPiece",
    "roberta": "BPE",
    "smollm2": "BPE",
    "codet5-style": "BPE",
    "llama2-style": "BPE",
    "llama3-style": "BPE",
    "byt5": "bytes",
}


def path(name: str) -> Path:
    """The model's folder, downloaded or trained on first use."""
    return cached(f"models/{name}", lambda folder: (_download if name in PUBLISHED else _train)(name, folder))


def _download(name: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    wanted = [
        "config.json",
        "token*.json",
        "special_tokens_map.json",
        "vocab.*",
        "merges.txt",
        "*piece*.model",
    ]
    snapshot = Path(snapshot_download(PUBLISHED[name], allow_patterns=wanted))
    folder.mkdir()
    for file in (file for pattern in wanted for file in snapshot.glob(pattern)):
        shutil.copyfile(file, folder / file.name)


def _train(name: str, folder: Path) -> None:
    corpora.path("training")
    folder.mkdir()
    environments.run("tokenizers", "benchmarks.stand_ins", {"name": name, "folder": str(folder)})
