"""Carries out a call."""

from collections.abc import Callable
from functools import partial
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
        # Whether the lists of a row can be built before the later texts are encoded.
        pads_to_longest = choices.padding and choices.padding.length is None
        self.in_parts = not (choices.tensors or choices.split_into_words or pads_to_longest)

    def run(self, text: Any, text_pair: Any, seed: int) -> BatchEncoding:
        from tokmill.engine.rows import release_columns

        choices = self.choices
        samples = gather(text, text_pair, choices.split_into_words)
        lists: dict[str, list] = {} if choices.tensors else {name: [] for name in choices.columns}
        lengths: list[int] = []
        numbers: list[int] = []

        def add(rows: "Rows") -> None:
            rows.add_to(lists)
            lengths.extend(rows.lengths() if choices.lengths else ())
            numbers.extend(() if choices.stride is None else rows.samples())
            if rows.longest > choices.safe_length:
                self.warn_of_length(rows.longest)

        rows = self.rows(samples, seed, "offset_mapping" in choices.columns, add if self.in_parts else None)
        add(rows)
        result = BatchEncoding.__new__(BatchEncoding)
        result._origin = self, samples, seed
        if choices.tensors:
            for name in choices.columns:
                shape = (rows.count, max(rows.width, rows.longest), 2)[: 3 if name == "offset_mapping" else 2]
                result[name] = from_memory(rows.array(name), shape, choices.tensors)
                rows.forget_ids()
        else:
            release_columns(lists)
            unwrapped = not samples.batched and choices.stride is None
            for name, column in lists.items():
                result[name] = column[0] if unwrapped else column
        if choices.lengths:
            result["length"] = lengths
        if choices.stride is not None:
            result["overflow_to_sample_mapping"] = numbers
        if choices.tensors and len(result) > len(choices.columns):
            result.convert_to_tensors(choices.tensors)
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

    def rows(
        self, samples: Samples, seed: int, aligned: bool, take: Callable[["Rows"], None] | None = None
    ) -> "Rows":
        """`take` may be given the first rows while other threads encode. Then only the rest are returned."""
        from tokmill.engine.rows import Rows

        template = self.single if samples.second is None else self.pair
        truncation = self._truncation(template)
        sides = [samples.first] if samples.second is None else [samples.first, samples.second]
        encoded = [Encoded(aligned=aligned) for _ in sides]
        done = 0

        def rows_of(first: Encoded, second: Encoded | None = None) -> Rows:
            rows = Rows(template, first, second, truncation, partial(self._whole_lengths, samples), done)
            if padding := self.choices.padding:
                rows.pad(padding.width(rows.longest), padding.id, padding.left)
            if aligned:
                rows.align(self.engine)
            return rows

        def take_whole_samples() -> None:
            nonlocal done
            if take and (count := min([side.waiting() for side in encoded])):
                take(rows_of(*[side.take(count) for side in encoded]))
                done += count

        # The longer side goes last, since no row is whole before then.
        last = 0
        if samples.second is not None:
            last = sum(map(len, samples.first.strings)) <= sum(map(len, samples.second.strings))
            self._encode(encoded[1 - last], sides[1 - last], truncation, seed ^ (1 - last), None)
        self._encode(encoded[last], sides[last], truncation, seed ^ last, take and take_whole_samples)
        return rows_of(*[side.take(side.waiting()) for side in encoded] if done else encoded)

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

    def _encode(
        self, encoded: Encoded, texts: Texts, truncation: Truncation | None, seed: int, on_progress: Any
    ) -> None:
        # Words are too short for stopping early to pay, and a random model must see the same text each time.
        limit = (
            truncation.limit if truncation and texts.word_counts is None and not self.engine.is_random else 0
        )
        self.encoder.encode_into(
            encoded, texts.strings, None, limit, self.choices.from_end, seed, on_progress
        )
        if texts.word_counts is not None:
            encoded.join_words(texts.word_counts)

    def _whole_lengths(self, samples: Samples, sample: int) -> tuple[int, int] | None:
        """None where both texts were encoded whole anyway."""
        if samples.second is None or samples.first.word_counts is not None or self.engine.is_random:
            return None
        pair = samples.first.strings[sample], samples.second.strings[sample]
        first, second = self.encoder.encode_into(Encoded(width=0), pair).counts()
        return first, second
