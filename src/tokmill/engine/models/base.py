# cython: infer_types=True
"""What the models share.

The work on one word is a chain of waits for memory and of branches that cannot be predicted. So words queue
up, and a model takes each step for many of them at once.
"""

import cython
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.intrinsics import copy_over, store64
from cython.cimports.tokmill.engine.layout import (
    WORD_END,
    BytePtr,
    Piece,
    PiecePtr,
    Size,
    Span,
    SpanPtr,
    Status,
    Word,
    WordPtr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.stage import Stage

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@cython.cfunc
@cython.nogil
def queue_word(work: WorkPtr, lead: u64, lead_size: Size, data: BytePtr, size: Size) -> Status:
    """The word is the first bytes of `lead`, then `data`. The caller adds any origins."""
    text, words = cython.address(work.queue.text), cython.address(work.queue.words)
    start, end = text.size, text.size + lead_size + size
    out = room(text, lead_size + size)
    store64(out, lead)
    copy_over(out + lead_size, data, size)
    out[lead_size + size] = WORD_END
    text.size = end + 1
    cython.cast(WordPtr, room(words, cython.sizeof(Word)))[0] = Word(start, end, 0, work.word)
    words.size += cython.sizeof(Word)
    work.word += 1


@cython.cclass
class Model(Stage):
    """`joins` says where a word may be cut, and is None if nowhere. `unk_id` is -1 if there is none."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        queue_word(work, 0, 0, piece.data, piece.size)
        if work.aligned:
            # One more than the word has, for its WORD_END.
            size: Size = (piece.size + 1) * cython.sizeof(Span)
            append(cython.address(work.queue.origins), cython.cast(BytePtr, piece.origins), size)
        if not work.defers:
            self.catch_up(work)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def catch_up(self, work: WorkPtr) -> Status:
        """Empties the queue. Its words can still be read until the next is added."""
        queue, next_number = cython.address(work.queue), work.word
        origins = cython.cast(SpanPtr, queue.origins.data) if work.aligned else cython.NULL
        text = Piece(queue.text.data, queue.text.size, origins, 0, False, False)
        first = cython.cast(WordPtr, queue.words.data)
        end = first + queue.words.size // cython.sizeof(Word)
        queue.words.size = queue.text.size = queue.origins.size = 0
        if first < end:
            self.encode_words(work, cython.address(text), first, end)
        work.word = next_number

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        """Outputs each word's tokens under its number, and sets its reach."""
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(0, check=True)
    def unknown(self) -> u32:
        # Many files name an unknown token that they lack and never need.
        if self.unk_id < 0:
            self.refuse_unknown()
        return self.unk_id

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def refuse_unknown(self) -> Status:
        lacking = f"its unknown token {self.unk_name!r}" if self.unk_name else "an unknown token"
        raise ValueError(f"the text has characters outside the vocabulary, which lacks {lacking}")
