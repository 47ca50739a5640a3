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
)
from cython.cimports.tokmill.engine.models.lattice import WINDOW, Edge, EdgePtr, Walk, WalkPtr
from cython.cimports.tokmill.engine.scan import Bits, Positions, list_bits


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
    for index in range(count):
        first: u32 = start + positions[index]
        end: u32 = first + char_size(text[first])
        node: u32 = char_nodes[mixed_char_at(text + first)]
        walks[index] = Walk(first, end, node, nodes[node].base)
        edge[index] = Edge(first, end, nodes[node].value)
    found.size = count * cython.sizeof(Edge)

    while count:
        edge = cython.cast(EdgePtr, room(found, count * cython.sizeof(Edge)))
        going: WalkPtr = walks
        for index in range(count):
            walk: Walk = walks[index]
            # No token holds WORD_END, so a walk stays inside its word.
            child: u32 = walk.base ^ text[walk.end]
            goes: Size = nodes[child].parent == walk.node
            going[0] = Walk(walk.start, walk.end + 1, child, nodes[child].base)
            edge[0] = Edge(walk.start, walk.end + 1, nodes[child].value)
            going += goes
            edge += goes & (nodes[child].value != 0)
        count = going - cython.cast(WalkPtr, walks)
        found.size = cython.cast(BytePtr, edge) - found.data

    count = found.size // cython.sizeof(Edge)
    work.scratch[0].text.size = 0
    ordered = cython.cast(EdgePtr, room(cython.address(work.scratch[0].text), found.size))
    _sort_by_start(cython.cast(EdgePtr, found.data), count, start, size, ordered)
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_start(edges: EdgePtr, count: Size, start: Size, size: Size, ordered: EdgePtr) -> cython.void:
    places = cython.declare(u32[WINDOW])
    memset(places, 0, size * cython.sizeof(u32))
    index: Size
    for index in range(count):
        places[edges[index].start - start] += 1
    total: u32 = 0
    for index in range(size):
        places[index], total = total, total + places[index]
    for index in range(count):
        place = places + (edges[index].start - start)
        ordered[place[0]] = edges[index]
        place[0] += 1
