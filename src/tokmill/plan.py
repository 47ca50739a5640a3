"""Carries out a call."""

from typing import TYPE_CHECKING, Any

from tokmill.calls import Shortcut
from tokmill.engine.encoded import Encoded
from tokmill.engine.engine import Engine
from tokmill.engine.template import Template
from tokmill.engine.truncation import Truncation
from tokmill.options import Choices
from tokmill.result import BatchEncoding
from tokmill.samples import Samples, Texts, gather
from tokmill.spec.models import Bytes
from tokmill.spec.post_processors import PostProcessor
from tokmill.tensors import from_memory

if TYPE_CHECKING:
    from tokmill.engine.rows import Rows


class Plan:
    """All that a call's options decide. Later calls with the same options reuse it."""

    def __init__(self, engine: Engine, choices: Choices, post_processors: tuple[PostProcessor, ...]) -> None:
        self.engine, self.choices = engine, choices
        self.has_warned = False
        self.encoder = engine.encoder(choices.split_special)
        absorbs = isinstance(engine.pipeline.model, Bytes)
        self.single = Template(post_processors, False, choices.add_special, absorbs)
        self.pair = Template(post_processors, True, choices.add_special, absorbs)
        self.shortcut = Shortcut(self)

    def run(self, text: Any, text_pair: Any, seed: int) -> BatchEncoding:
        choices = self.choices
        samples = gather(text, text_pair, choices.split_into_words)
        rows = self.rows(samples, seed, aligned="offset_mapping" in choices.columns)
        result = BatchEncoding.__new__(BatchEncoding)
        result._origin = self, samples, seed
        if choices.tensors:
            for name in choices.columns:
                shape = (rows.count, max(rows.width, rows.longest), 2)[: 3 if name == "offset_mapping" else 2]
                result[name] = from_memory(rows.array(name), shape, choices.tensors)
                rows.forget_ids()
        else:
            unwrapped = not samples.batched and choices.stride is None
            for name, lists in zip(choices.columns, rows.columns(choices.columns), strict=True):
                result[name] = lists[0] if unwrapped else lists
        if choices.lengths:
            result["length"] = rows.lengths()
        if choices.stride is not None:
            result["overflow_to_sample_mapping"] = rows.samples()
        if choices.tensors and len(result) > len(choices.columns):
            result.convert_to_tensors(choices.tensors)
        if rows.longest > choices.safe_length:
            self.warn_of_length(rows.longest)
        return result

    def warn_of_length(self, length: int) -> None:
        if not self.has_warned:
            import logging

            self.has_warned = True
            logging.getLogger("tokmill").warning(
                "A text has %d tokens, and the model takes at most %d. Pass truncation=True to cut it.",
                length,
                self.choices.safe_length,
            )

    def rows(self, samples: Samples, seed: int, aligned: bool) -> "Rows":
        from tokmill.engine.rows import Rows

        template = self.single if samples.second is None else self.pair
        truncation = self._truncation(template)
        first = self._encode(samples.first, truncation, seed, aligned)
        second = (
            None if samples.second is None else self._encode(samples.second, truncation, seed ^ 1, aligned)
        )
        rows = Rows(template, first, second, truncation, lambda sample: self._whole_lengths(samples, sample))
        if padding := self.choices.padding:
            rows.pad(padding.width(rows.longest), padding.id, padding.left)
        if aligned:
            rows.align(self.engine)
        return rows

    def _truncation(self, template: Template) -> Truncation | None:
        choices = self.choices
        if choices.max_length is None:
            return None
        budget = choices.max_length - template.special_count
        if budget < 0:
            raise ValueError(
                f"max_length={choices.max_length} has no room for the {template.special_count} special "
                "tokens; raise it or pass add_special_tokens=False"
            )
        truncation = Truncation(budget, choices.strategy, choices.from_end, choices.stride)
        if choices.stride:
            truncation.skips(budget + 1, budget)
        return truncation

    def _encode(self, texts: Texts, truncation: Truncation | None, seed: int, aligned: bool) -> Encoded:
        # Words are too short for stopping early to pay, and a random model must see the same text each time.
        limit = (
            truncation.limit if truncation and texts.word_counts is None and not self.engine.is_random else 0
        )
        encoded = Encoded(aligned=aligned)
        self.encoder.encode_into(encoded, texts.strings, None, limit, self.choices.from_end, seed)
        if texts.word_counts is not None:
            encoded.join_words(texts.word_counts)
        return encoded

    def _whole_lengths(self, samples: Samples, sample: int) -> tuple[int, int] | None:
        """None where both texts were encoded whole anyway."""
        if samples.second is None or samples.first.word_counts is not None or self.engine.is_random:
            return None
        pair = samples.first.strings[sample], samples.second.strings[sample]
        first, second = self.encoder.encode_into(Encoded(width=0), pair).counts()
        return first, second
