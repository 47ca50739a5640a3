"""Follows one text through a tokenizer, step by step."""

from itertools import groupby
from operator import itemgetter

from msgspec import Struct

from tokmill.inspection.labels import Label, labels_of, visible
from tokmill.spec import Pipeline, Settings
from tokmill.spec.models import Bytes
from tokmill.tokenizer import Tokenizer
from tokmill.wording import counted


class Step(Struct, frozen=True):
    title: str
    labels: list[Label]


class Panel(Struct, frozen=True):
    """All that is drawn for one model, or for one row of a batch."""

    title: str
    note: str
    steps: list[Step]


def trace(tokenizer: Tokenizer, text: str, stages: bool = False, special_tokens: bool = True) -> Panel:
    """The tokens of a text and, with `stages`, what comes before and after them."""
    encoding = tokenizer(text, add_special_tokens=special_tokens, verbose=False)[0]
    tokens = labels_of(encoding, tokenizer.engine, text)
    note = counted(len(tokens), "token")
    if unknown := sum(label.kind == "unknown" for label in tokens):
        note += f", {unknown:,} unknown"
    if not stages:
        return Panel(visible_name(tokenizer.name_or_path), note, [Step("", tokens)])
    pipeline = tokenizer.pipeline
    steps = [Step("text", _whole(text)), *_before_the_model(tokenizer, text)]
    # Taken from the same call, so that a model that samples shows one draw.
    bare = [label for label, side in zip(tokens, encoding.sequence_ids, strict=True) if side is not None]
    steps.append(Step(f"model: {type(pipeline.model).__name__}", bare))
    if tokens != steps[-1].labels:
        steps.append(Step(f"post-processor: {', '.join(step_names(pipeline.post_processors))}", tokens))
    decoded = tokenizer.decode([label.id for label in tokens])
    steps.append(Step("decoded", _whole(decoded)))
    return Panel(visible_name(tokenizer.name_or_path), note, steps)


def step_names(steps: tuple[object, ...] | None) -> list[str]:
    return [type(step).__name__ for step in steps or ()]


def visible_name(name: str) -> str:
    return " ".join(map(visible, name.split(" ")))


def _whole(text: str) -> list[Label]:
    return [Label(visible(text))] if text else []


def _before_the_model(tokenizer: Tokenizer, text: str) -> list[Step]:
    """Runs ever longer beginnings of the pipeline in the real engine.

    The byte model ends each: its ids spell the text that reaches it, and its words are the pieces.
    """
    pipeline, model = tokenizer.pipeline, Bytes(offset=tokenizer.engine.vocabulary.id_bound)
    added, normalizers, splitters = pipeline.added_tokens, pipeline.normalizers, pipeline.pre_tokenizers
    raw = {id: token for id, token in added.items() if not token.normalized}
    beginnings = [("added tokens", Pipeline(model, raw))]
    for count, name in enumerate(step_names(normalizers), 1):
        beginnings.append((f"normalizer: {name}", Pipeline(model, raw, normalizers[:count])))
    beginnings.append(("added tokens, after normalizing", Pipeline(model, added, normalizers)))
    for count, name in enumerate(step_names(splitters), 1):
        beginnings.append((f"pre-tokenizer: {name}", Pipeline(model, added, normalizers, splitters[:count])))

    steps, before = [], _whole(text)
    settings = Settings(split_special_tokens=tokenizer.split_special_tokens)
    for title, beginning in beginnings:
        result = Tokenizer(beginning, settings)(text)
        pieces = []
        for _, word in groupby(zip(result.word_ids(), result["input_ids"], strict=True), itemgetter(0)):
            ids = [id for _, id in word]
            if ids[0] in added:
                pieces.append(Label(visible(added[ids[0]].content), "special"))
            else:
                pieces.append(Label(visible(bytes(id - model.offset for id in ids).decode())))
        if pieces != before or not title.startswith("added tokens"):
            steps.append(Step(title, pieces))
        before = pieces
    return steps
