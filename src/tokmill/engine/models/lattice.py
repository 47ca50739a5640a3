# cython: infer_types=True
"""Finds every token in a text. The walks from all starts go down the trie side by side, without a branch."""

import cython
from cython.cimports.libc.string import memset
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.intrinsics import bits_within, char_size, mixed_char_at
from cython.cimports.tokmill.engine.layout import (
    WORD_END,
    BytePtr,
    NodePtr,
    Size,
    U32Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.models.lattice import WINDOW, Edge, EdgePtr, Walk, WalkPtr
from cython.cimports.tokmill.engine.scan import Bits, Positions, list_bits

# What a span grows by.
ONE_BYTE = cython.declare(u64, 1 << 32)


@cython.cfunc
@cython.nogil
def find_edges(
    work: WorkPtr, nodes: NodePtr, char_nodes: U32Ptr, text: BytePtr, start: Size, size: Size
) -> Size:
    """Leaves those that start in a window in the model's `text` scratch, by their start. Returns how many."""
    bits = cython.declare(Bits)
    positions = cython.declare(Positions)
    walks = cython.declare(Walk[WINDOW])
    index: Size
    for index in range((size + 15) >> 4):
        at = text + start + 16 * index
        bits[index] = bits_within(at, 0xC0, WORD_END - 1) | bits_within(at, 0, 0x7F)
    count = list_bits(bits, size, positions)

    found = cython.address(work.scratch[0].origins)
    found.size = 0
    edge: EdgePtr = cython.cast(EdgePtr, room(found, count * cython.sizeof(Edge)))
    going: WalkPtr = walks
    for index in range(count):
        first: u64 = start + positions[index]
        span = first | first + char_size(text[first]) << 32
        node: u32 = char_nodes[mixed_char_at(text + first)]
        going.span, going.node, edge.span, edge.value = span, node, span, nodes[node].value
        going, edge = going + (node != 0), edge + 1
    found.size = count * cython.sizeof(Edge)

    while count := going - cython.cast(WalkPtr, walks):
        edge, going = cython.cast(EdgePtr, room(found, count * cython.sizeof(Edge))), walks
        for index in range(count):
            span, node = walks[index].span, walks[index].node
            # No token holds WORD_END, so a walk stays inside its word.
            child: u32 = nodes[node].base ^ text[span >> 32]
            goes: Size = nodes[child].parent == node
            span, value = span + ONE_BYTE, nodes[child].value
            going.span, going.node, edge.span, edge.value = span, child, span, value
            going, edge = going + goes, edge + (goes & (value != 0))
        found.size = cython.cast(BytePtr, edge) - found.data

    count = found.size // cython.sizeof(Edge)
    work.scratch[0].text.size = 0
    ordered = cython.cast(EdgePtr, room(cython.address(work.scratch[0].text), found.size))
    _sort_by_start(cython.cast(EdgePtr, found.data), count, size, ordered)
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_start(edges: EdgePtr, count: Size, size: Size, ordered: EdgePtr) -> cython.void:
    """A window starts at a multiple of its size."""
    places = cython.declare(u32[WINDOW])
    memset(places, 0, size * cython.sizeof(u32))
    index: Size
    for index in range(count):
        places[edges[index].span & (WINDOW - 1)] += 1
    total: u32 = 0
    for index in range(size):
        places[index], total = total, total + places[index]
    for index in range(count):
        place = places + (edges[index].span & (WINDOW - 1))
        ordered[place[0]] = edges[index]
        place[0] += 1
