"""The folder under check: the tokenizer that it loads as, beside what each of its files says."""

from functools import cached_property
from typing import Any

from msgspec import Struct

from tokmill.formats import tokenizer_json
from tokmill.formats.config import CONFIG_FILE, SPECIAL_TOKENS_FILE, cleaned
from tokmill.formats.families import family_of
from tokmill.formats.files import blaming, read_bytes, read_json
from tokmill.formats.locations import open_folder
from tokmill.formats.vocabularies import SENTENCEPIECE_FILES, TOKENIZER_FILE
from tokmill.tokenizer import Tokenizer

OLDER_FILES = (*SENTENCEPIECE_FILES, "vocab.json", "merges.txt", "vocab.txt")
# Texts on which pipelines that differ tend to give different ids.
_PROBES = (
    "Hello world.",
    "a ",
    " a",
    "a  1",
    "a   b",
    "a\nb\n\n\tc\r\n",
    "1234567 3.14",
    "It's DON'T we'll",
    "f(x_1, y)=={a-b}; ``c''",
    "café Cafe\u0301",
    "ﬁ Ａ①",
    "a🦙b",
    "a\u00a0b\u200bc\x00d",
    "Привет 世界 こんにちは 한국어 नमस्ते مرحبا",
    "a" * 120,
    "",
)


class Blocks(Struct):
    """The parts of tokenizer.json that loading drops or flattens."""

    version: str = "1.0"
    truncation: dict[str, Any] | None = None
    padding: dict[str, Any] | None = None
    pre_tokenizer: dict[str, Any] | None = None


class Subject:
    def __init__(self, name: str) -> None:
        self.tokenizer = Tokenizer.from_pretrained(name)
        self.pipeline, self.settings = self.tokenizer.pipeline, self.tokenizer.settings
        self.family = family_of(self.settings.tokenizer_class)
        self.vocab = self.tokenizer.get_vocab()
        self.folder = open_folder(name, {})
        self.raw_config = self.json(CONFIG_FILE)
        self.config = cleaned(self.raw_config)
        self.model_config = self.json("config.json")
        self.file: tokenizer_json.TokenizerFile | None = None
        self.blocks = Blocks()
        if TOKENIZER_FILE in self.folder and self.settings.source == self.folder.path(TOKENIZER_FILE):
            self.file = tokenizer_json.parse_file(read_bytes(self.settings.source))
            self.blocks = read_json(self.settings.source, Blocks)

    def json(self, name: str) -> dict[str, Any]:
        return read_json(self.folder.path(name)) if name in self.folder else {}

    @property
    def has_token_table(self) -> bool:
        """Whether the config lists the added tokens, so that its two older companions are not read."""
        return self.config.get("added_tokens_decoder") is not None

    @cached_property
    def special_tokens_map(self) -> dict[str, Any]:
        with blaming(f"{self.folder.location}/{SPECIAL_TOKENS_FILE}"):
            return cleaned(self.json(SPECIAL_TOKENS_FILE))

    def model_number(self, key: str) -> int | None:
        """A size from config.json, where a model with several parts has it under `text_config`."""
        for config in (self.model_config.get("text_config"), self.model_config):
            if isinstance(config, dict) and type(config.get(key)) is int:
                return config[key]
        return None

    @cached_property
    def probes(self) -> list[str]:
        """Awkward texts, and texts with this tokenizer's added tokens and the strings that it looks for."""
        steps = (*self.pipeline.normalizers, *self.pipeline.pre_tokenizers)
        words = [token.content for token in self.pipeline.added_tokens.values()]
        words += [step.pattern.string for step in steps if hasattr(step, "pattern") and step.pattern.string]
        return [*_PROBES, *(text for word in words for text in (f"a {word} b", f"a{word}b"))]


def trial(tokenizer: Tokenizer, text: str) -> list[int] | str:
    try:
        return tokenizer.encode(text, verbose=False, split_special_tokens=False)
    except ValueError:
        # The vocabulary has neither these characters nor an unknown token.
        return "an error"
