# cython: infer_types=True
"""Finds the repeated substrings from which Unigram training starts.

Sorting all places by their next symbol, and each group again by the symbol after that, walks the top of
the corpus's suffix tree. Only maximal repeats are kept: where a substring always has the same neighbour
on one side, the longer one can do all that it can.
"""

import cython
import numpy as np
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import Memory, append
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, Size, U32Ptr, u32, u64
from cython.cimports.tokmill.training.corpus import Corpus, Group, Grouper, GroupPtr

# `prefix` is the longest other piece that a piece starts with, and `start` one place where it occurs.
PIECE = np.dtype([("count", "f8"), ("prefix", "u4"), ("length", "u4"), ("start", "u8")])
Piece = cython.struct(count=cython.double, prefix=u32, length=u32, start=u64)
# The places of `group` share their first `depth` symbols, and `prefix` is the longest piece among those.
Branch = cython.struct(group=Group, depth=u32, prefix=u32)


def find_seeds(
    corpus: Corpus, alphabet_size: int, min_counts: list[int], maximal_only: Flag
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the pieces, of which 0 stands for none, and the longest piece that starts at each place.

    Every symbol is a piece. `min_counts` has the least count for each greater length, from 2 up.
    The pieces are in alphabetical order, whatever the order of the words.
    """
    floors: u64[::1] = np.array([0, *min_counts], np.uint64)
    max_length: Size = floors.shape[0]
    grouper: Grouper = Grouper(corpus, alphabet_size)
    cells = cython.address(corpus.cells[0])
    order: u32[::1] = np.arange(corpus.size, dtype=np.uint32)
    scratch: u32[::1] = np.empty(corpus.size, np.uint32)
    longest: u32[::1] = np.zeros(corpus.size, np.uint32)
    pieces: Memory = Memory(cython.sizeof(Piece))
    stack: Memory = Memory(cython.sizeof(Branch))
    root = Branch(group=Group(weight=0, symbol=0, start=0, size=corpus.size), depth=0, prefix=0)
    memcpy(stack.buffer.data, cython.address(root), cython.sizeof(Branch))

    while stack.buffer.size:
        stack.buffer.size -= cython.sizeof(Branch)
        branch = cython.cast(cython.pointer[Branch], stack.buffer.data + stack.buffer.size)[0]
        size, depth = branch.group.size, branch.depth
        places = cython.address(order[branch.group.start])
        children: Size = 0
        if depth < max_length:
            children = grouper.split(places, size, depth, floors[depth], cython.address(scratch[0]))

        ends_here = children != 1 or grouper.groups[0].size < size
        if depth == 1 or (
            depth
            and (
                not maximal_only or (ends_here and not _extends_left(cells, places, size, max_length - depth))
            )
        ):
            piece = Piece(branch.group.weight, branch.prefix, depth, places[0])
            branch.prefix = pieces.buffer.size // cython.sizeof(Piece)
            append(
                cython.address(pieces.buffer),
                cython.cast(BytePtr, cython.address(piece)),
                cython.sizeof(Piece),
            )
            for index in range(size):
                longest[places[index]] = branch.prefix

        if children:
            last = grouper.groups[children - 1]
            memcpy(places, cython.address(scratch[0]), (last.start + last.size) * cython.sizeof(u32))
            qsort(grouper.groups, children, cython.sizeof(Group), _later_symbol_first)
        for index in range(children):
            child = Branch(grouper.groups[index], depth + 1, branch.prefix)
            child.group.start += branch.group.start
            append(
                cython.address(stack.buffer),
                cython.cast(BytePtr, cython.address(child)),
                cython.sizeof(Branch),
            )
        if size > 1 << 16:
            PyErr_CheckSignals()
    return np.frombuffer(pieces, PIECE), np.asarray(longest)


@cython.cfunc
@cython.exceptval(check=False)
def _extends_left(cells: U32Ptr, places: U32Ptr, size: Size, spare: Size) -> Flag:
    """Whether the same symbols precede all the places, and are few enough to fit in the piece."""
    for back in range(1, spare + 2):
        symbol = cells[places[0] - back]
        if not symbol:
            return back > 1
        for index in range(1, size):
            if cells[places[index] - back] != symbol:
                return back > 1
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _later_symbol_first(
    one: cython.pointer[cython.const[cython.void]], other: cython.pointer[cython.const[cython.void]]
) -> cython.int:
    return 1 if cython.cast(GroupPtr, one).symbol < cython.cast(GroupPtr, other).symbol else -1
