"""Reads a folder's vocabulary from the best file that it has."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tokmill.errors import LoadError
from tokmill.formats import overrides, tokenizer_json, vocab_files
from tokmill.formats.checks import check
from tokmill.formats.config import EXTRA, named_tokens, sentinels, with_defaults
from tokmill.formats.families import GENERIC, Family, Layout, family_of
from tokmill.formats.files import Folder, blaming, read_bytes
from tokmill.spec import AddedToken, Pipeline, decoders, pre_tokenizers
from tokmill.spec.models import BPE, Bytes, WordPiece

TOKENIZER_FILE = "tokenizer.json"
SENTENCEPIECE_FILES = (
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    "spm.model",
    "sentencepiece.model",
)
UNREADABLE_FILES = {
    "tekken.json": "Mistral's tekken",
    "tiktoken.model": "tiktoken's",
    "qwen.tiktoken": "tiktoken's",
}


class Vocabulary(Struct, frozen=True):
    """A pipeline as its vocabulary files give it, before the config has had its say."""

    pipeline: Pipeline
    source: str
    # Whether the file describes the whole pipeline, as only tokenizer.json does.
    is_complete: bool = False
    # Whether `add_prefix_space` and `legacy` are applied already.
    has_prefix: bool = False
    declared: dict[int, AddedToken] = {}
    defaults: dict[str, Any] = {}
    # SentencePiece's control pieces.
    controls: list[str] = []

    @property
    def is_byte_level(self) -> bool:
        return any(isinstance(step, pre_tokenizers.ByteLevel) for step in self.pipeline.pre_tokenizers)


def class_by_files(folder: Folder) -> str:
    """The class for files that come with no config."""
    if TOKENIZER_FILE in folder or any(name in folder for name in SENTENCEPIECE_FILES):
        return GENERIC
    return (
        "GPT2Tokenizer" if "vocab.json" in folder else "BertTokenizer" if "vocab.txt" in folder else GENERIC
    )


def read_vocabulary(
    folder: Folder, class_name: str, given: dict[str, Any], listed: dict[int, str], model_size: object
) -> Vocabulary:
    family = family_of(class_name)
    blank = family.blank
    if blank and isinstance(blank.model, Bytes):
        return Vocabulary(blank, folder.location)
    if TOKENIZER_FILE in folder:
        path = folder.path(TOKENIZER_FILE)
        with blaming(path):
            file = tokenizer_json.parse_file(read_bytes(path))
        return Vocabulary(
            file.pipeline, path, is_complete=True, declared=file.declared, defaults=file.defaults
        )

    config = with_defaults(given, family, {})
    names = listed | {id: str(token) for id, token in config.get("added_tokens_decoder", {}).items()}
    added = {*names.values(), *map(str, (*named_tokens(config).values(), *config.get(EXTRA, ())))}
    wanted: tuple[str, ...] = ()
    if blank and isinstance(blank.model, WordPiece):
        wanted = ("vocab.txt",)
        if "vocab.txt" in folder:
            path = folder.path("vocab.txt")
            vocab = vocab_files.read_word_list(path, model_size, added)
            return _checked(Vocabulary(overrides.filled(blank, config, vocab=vocab), path))
    elif blank and isinstance(blank.model, BPE) and not blank.model.byte_fallback:
        wanted = ("vocab.json with merges.txt",)
        if "vocab.json" in folder and "merges.txt" in folder:
            path = folder.path("merges.txt")
            model = vocab_files.read_bpe(folder.path("vocab.json"), path, blank.model, added)
            pipeline = overrides.filled(replace(blank, model=model), config)
            return _checked(Vocabulary(pipeline, path))
    elif family.layout is not None:
        wanted = ("a SentencePiece model such as spiece.model",)
        for name in SENTENCEPIECE_FILES:
            if name in folder:
                path = folder.path(name)
                with blaming(path):
                    return _checked(_read_sentencepiece(path, family, family.layout, config, names))
    for name, format_name in UNREADABLE_FILES.items():
        if name in folder:
            raise LoadError(
                f"{folder.location}: {name} is in {format_name} format, which is not supported. "
                "Load it with transformers once, and save it to get a tokenizer.json"
            )
    if class_name == GENERIC and (reader := class_by_files(folder)) != GENERIC:
        raise LoadError(
            f"{folder.location}: there is no {TOKENIZER_FILE}, and the config names no tokenizer_class that "
            f"reads its vocabulary files. Check the name; one that does is {reader}"
        )
    needs = " or ".join((TOKENIZER_FILE, *wanted))
    raise LoadError(f"{folder.location}: the vocabulary is missing. {class_name} needs {needs}")


def _checked(vocabulary: Vocabulary) -> Vocabulary:
    with blaming(vocabulary.source):
        check(vocabulary.pipeline)
    return vocabulary


def _read_sentencepiece(
    path: str, family: Family, layout: Layout, config: dict[str, Any], names: dict[int, str]
) -> Vocabulary:
    from tokmill.formats.sentencepiece import CONTROL, SentencePieceModel

    model = SentencePieceModel(read_bytes(path))
    controls = model.of_type(CONTROL)
    if family.has_sentinels:
        pieces = {text for text, _, _ in model.pieces}
        layout = replace(
            layout, after=tuple(text for text in reversed(sentinels(config)) if text not in pieces)
        )
    model.renumber(layout)
    is_generic = not family.defaults
    if is_generic:
        model.rename(names)
        controls = model.of_type(CONTROL)
    scheme = overrides.prefix_scheme(config if is_generic else overrides.live_keys(config, family))
    pipeline = model.pipeline(scheme)
    if family.marks_words:
        splitters = (pre_tokenizers.Metaspace(),)
        pipeline = Pipeline(pipeline.model, {}, model.charsmap(), splitters, (), (decoders.Metaspace(),))
    pipeline = replace(pipeline, normalizers=family.prepare + pipeline.normalizers)
    defaults = model.roles() if is_generic else {}
    return Vocabulary(pipeline, path, has_prefix=not family.marks_words, defaults=defaults, controls=controls)
