# cython: infer_types=True
"""Runs texts through a chain of stages."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.batch import Batch, Task, close_text, open_text
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, Size, Source, U32Ptr, u8, u32, u64
from cython.cimports.tokmill.engine.lists import number_list
from cython.cimports.tokmill.engine.stage import Stage
from cython.cimports.tokmill.engine.template import Template
from cython.cimports.tokmill.engine.utf8 import open_source
from cython.cimports.tokmill.engine.workspace import borrow, feed

from tokmill.engine.chain import Chain
from tokmill.spec import Pipeline

# A text up to this long is encoded without letting go of the GIL.
SHORT_TEXT = cython.declare(Size, 1 << 13)


class PackedTexts(NamedTuple):
    """UTF-8 texts as Arrow keeps them: text i is data[offsets[i]:offsets[i + 1]], with 64-bit offsets."""

    data: Any
    offsets: Any


@cython.final
@cython.cclass
class Encoder:
    """`model` is the last stage. Without `memoized` there are no cuts, seams or memo, and the same ids.

    Encoders that differ only in their added tokens can be given one `shared` dict, and so share their memos.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        model: Stage,
        split_special: bool = False,
        memoized: bool = True,
        shared: dict | None = None,
    ) -> None:
        chain = Chain(pipeline, model, split_special, memoized, {} if shared is None else shared)
        self.stage, self.seams = chain.stages[0], chain.seams

    def count(self, text: object, template: Template, seed: u64 = 0) -> int:
        return self.encode_one(text, template, seed, True)

    @cython.cfunc
    def encode_one(self, text: object, template: Template, seed: u64, only_counts: Flag) -> object:
        """The ids of one text inside a template for single texts, or their number."""
        source = cython.declare(Source)
        open_source(cython.address(source), text)
        if source.length > SHORT_TEXT:
            result: Encoded = self.encode_into(Encoded(0 if only_counts else 4), [text], template, seed=seed)
            return (
                result.total
                if only_counts
                else number_list[u32](cython.cast(U32Ptr, result.tokens.buffer.data), result.total)
            )
        space = borrow(False)
        work = cython.address(space.work)
        work.random = seed
        try:
            open_text(work, template)
            before = work.out.size
            feed(self.stage, work, cython.address(source), 0, source.length, -1)
            close_text(work, template, before)
            count: Size = work.out.size // cython.sizeof(u32)
            return count if only_counts else number_list[u32](cython.cast(U32Ptr, work.out.data), count)
        finally:
            # Only normalizers that lengthen it greatly make a short text need much memory.
            if work.out.capacity > 16 * SHORT_TEXT * cython.sizeof(u32):
                space.give_back(self.stage.depth)
            else:
                space.put_back()

    def encode_into(
        self,
        result: Encoded,
        texts: Iterable[Any] | PackedTexts,
        template: Template = None,
        limit: Size = 0,
        from_end: Flag = False,
        seed: u64 = 0,
        on_progress: Callable[[], object] | None = None,
    ) -> Encoded:
        """Adds texts to `result`. With a `limit`, tokens beyond it may be missing or wrong."""
        # Words are numbered from the start, so aligned tokens cannot be taken from the end alone.
        limit = 0 if from_end and result.aligned else min(limit, 1 << 40)
        task = Task(
            self.stage, self.seams[result.aligned], template, result, limit, from_end, seed, on_progress
        )
        batch: Batch = Batch(task, result.text_count())
        source = cython.declare(Source)
        if isinstance(texts, PackedTexts):
            return _encode_packed(batch, texts, texts.data, texts.offsets)
        for text in texts:
            open_source(cython.address(source), text)
            batch = batch.add(cython.address(source), text)
        return batch.finish()


@cython.cfunc
def _encode_packed(
    batch: Batch,
    owner: object,
    data: cython.const[u8][::1],  # type: ignore[valid-type]
    offsets: cython.const[int64_t][::1],  # type: ignore[valid-type]
) -> Encoded:
    text: BytePtr = cython.NULL
    if data.shape[0]:
        text = cython.cast(BytePtr, cython.address(data[0]))
    index: Size
    for index in range(offsets.shape[0] - 1):
        start, end = offsets[index], offsets[index + 1]
        if not 0 <= start <= end <= data.shape[0]:
            raise ValueError(f"the offsets of text {batch.number} lie outside its array")
        source = Source(text + start, end - start, 0, False)
        batch = batch.add(cython.address(source), owner)
    return batch.finish()
