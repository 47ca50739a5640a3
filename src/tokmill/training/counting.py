"""Counts the words of a stream of texts, as a pipeline's own normalizers and pre-tokenizers make them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tokmill.engine.encoded import Encoded
from tokmill.engine.encoder import Encoder
from tokmill.spec import Pipeline, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern
from tokmill.spec.models import ID_LIMIT
from tokmill.training.corpus import Words
from tokmill.training.word_table import WordTable

# Texts are held only until they add up to this many characters.
BATCH_SIZE = 1 << 21
# What holding a text costs besides its characters.
TEXT_OVERHEAD = 64
PAGE_SIZE = ID_LIMIT // 2


def count_words(pipeline: Pipeline, texts: Iterable[str], page_size: int = PAGE_SIZE) -> Words:
    """Added tokens separate words, and are not counted."""
    first_added = ID_LIMIT - len(pipeline.added_tokens)
    added = dict(enumerate(pipeline.added_tokens.values(), first_added))
    table = WordTable(first_added, page_size)
    encoder = Encoder(replace(pipeline, added_tokens=added, pre_tokenizers=_splitters(pipeline)), table)
    for batch in _batches(texts):
        table.count(encoder.encode_into(Encoded(), batch))
    del encoder  # Its memo goes before the words are copied.
    return table.words()


def _splitters(pipeline: Pipeline) -> tuple[pre_tokenizers.PreTokenizer, ...]:
    """A pipeline such as Llama's hands whole texts to its model, whose pieces were learned word by word."""
    steps = pipeline.pre_tokenizers
    space = " "
    for step in (*pipeline.normalizers, *steps):
        if isinstance(step, normalizers.Replace) and step.pattern.string == space and len(step.content) == 1:
            space = step.content
        elif isinstance(step, pre_tokenizers.Metaspace) and not step.split:
            space = step.replacement
        elif step in steps:
            return steps
    if space == " ":
        return steps
    mark = f"\\x{{{ord(space):X}}}"
    return (*steps, pre_tokenizers.Split(Pattern(regex=f"{mark}*[^{mark}]+")))


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text) + TEXT_OVERHEAD
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch
