# cython: infer_types=True
"""A double-array trie over the bytes of tokens."""

from __future__ import annotations

from collections.abc import Iterable, Set

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size, child_of
from cython.cimports.tokmill.engine.layout import (
    BufferPtr,
    BytePtr,
    Flag,
    Node,
    NodePtr,
    Size,
    Status,
    U32Ptr,
    u8,
    u32,
)
from cython.cimports.tokmill.engine.trie import ROOT, Group, Key, KeyPtr
from cython.cimports.tokmill.engine.utf8 import append_text

from tokmill.engine.byte_alphabet import ALPHABET

RESERVED = cython.declare(u32, 0xFFFFFFFF)
BYTE_OF = cython.declare(cython.short[512])
BYTE_OF[:] = [ALPHABET.find(chr(code)) for code in range(512)]


@cython.final
@cython.cclass
class Keys:
    """Tokens as bytes, with their ids. The `hidden` ones are left out.

    With `byte_level`, a token stands for the bytes that its letters name, and one with other letters is
    left out, since no text can reach it.
    """

    def __init__(
        self, tokens: Iterable[tuple[str, int]], hidden: Set[str] = frozenset(), byte_level: Flag = False
    ) -> None:
        self.text, self.entries, self.hidden, self.byte_level = Memory(), Memory(), set(hidden), byte_level
        for token, id in tokens:
            self.add(token, id)

    @cython.cfunc
    @cython.exceptval(-1)
    def add(self, token: object, id: u32) -> Status:
        text = cython.address(self.text.buffer)
        start = text.size
        if token not in self.hidden and self.spell(text, token) and text.size > start:
            self.add_key(Key(start, text.size - start, id))

    @cython.cfunc
    def shortest(self, most_bytes: Size) -> Keys:
        short: Keys = Keys(())
        short.text = self.text
        for key in cython.cast(KeyPtr, self.entries.buffer.data)[: self.count]:
            if key.size <= most_bytes:
                short.add_key(key)
        return short

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def add_key(self, key: Key) -> Status:
        entries = cython.address(self.entries.buffer)
        cython.cast(KeyPtr, room(entries, cython.sizeof(Key)))[0] = key
        entries.size += cython.sizeof(Key)
        self.count += 1

    @cython.cfunc
    @cython.exceptval(-1)
    def spell(self, out: BufferPtr, token: object) -> Flag:
        """Appends the bytes of a token, if it has any."""
        start = out.size
        append_text(out, token)
        if not self.byte_level:
            return True
        position, end, out.size = start, out.size, start
        while position < end:
            char = char_at(out.data + position)
            if char >= 512 or BYTE_OF[char] < 0:
                out.size = start
                return False
            position += char_size(out.data[position])
            out.data[out.size] = BYTE_OF[char]
            out.size += 1
        return True


@cython.final
@cython.cclass
class _Builder:
    """Sorts the keys one byte at a time, depth first, and places each node's children as it meets them."""

    text: BytePtr
    keys: KeyPtr
    spare: Memory
    nodes: Memory
    pending: Memory
    first_free: u32
    frontier: u32
    counts: u32[257]

    @cython.cfunc
    def build(self, keys: Keys) -> Memory:
        self.text, self.keys = keys.text.buffer.data, cython.cast(KeyPtr, keys.entries.buffer.data)
        self.spare, self.pending = Memory(keys.entries.buffer.size), Memory()
        self.nodes = Memory(256 * cython.sizeof(Node))
        self.node(0).parent = self.node(ROOT).parent = RESERVED
        self.first_free = self.frontier = ROOT + 1
        self.push(Group(ROOT, 0, keys.count, 0))
        pending = cython.address(self.pending.buffer)
        while pending.size:
            pending.size -= cython.sizeof(Group)
            self.expand(cython.cast(cython.pointer[Group], pending.data + pending.size)[0])
        self.nodes.trim()
        return self.nodes

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def push(self, group: Group) -> Status:
        pending = cython.address(self.pending.buffer)
        cython.cast(cython.pointer[Group], room(pending, cython.sizeof(Group)))[0] = group
        pending.size += cython.sizeof(Group)

    @cython.cfunc
    @cython.inline
    def node(self, index: u32) -> NodePtr:
        """Adds a block where `index` lies just past the end."""
        nodes = cython.address(self.nodes.buffer)
        if index * cython.sizeof(Node) >= cython.cast(cython.size_t, nodes.size):
            memset(room(nodes, 256 * cython.sizeof(Node)), 0, 256 * cython.sizeof(Node))
            nodes.size += 256 * cython.sizeof(Node)
        return cython.cast(NodePtr, nodes.data) + index

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def bucket(self, index: u32, depth: u32) -> u32:
        """A key's byte at this depth plus one, or 0 where it ends."""
        return self.text[self.keys[index].start + depth] + 1 if depth < self.keys[index].size else 0

    @cython.cfunc
    @cython.exceptval(-1)
    def expand(self, group: Group) -> Status:
        labels = cython.declare(u8[256])
        label_count: Size = 0
        index: u32
        for index in range(group.first, group.last):
            bucket = self.bucket(index, group.depth)
            if bucket == 0:
                # The order is stable, so the last of equal keys wins.
                self.node(group.node).value = self.keys[index].id + 1
            elif self.counts[bucket] == 0:
                labels[label_count] = bucket - 1
                label_count += 1
            self.counts[bucket] += 1
        end: u32 = group.first + self.counts[0]
        self.counts[0] = 0
        if label_count == 0:
            return 0
        base = self.place(group.node, labels, label_count)
        for label in labels[:label_count]:
            start = end
            end += self.counts[label + 1]
            self.counts[label + 1] = start - group.first
            self.push(Group(base ^ label, start, end, group.depth + 1))
        if group.last - group.first > 1:
            spare = cython.cast(KeyPtr, self.spare.buffer.data)
            for index in range(group.first, group.last):
                bucket = self.bucket(index, group.depth)
                spare[self.counts[bucket]] = self.keys[index]
                self.counts[bucket] += 1
            memcpy(self.keys + group.first, spare, (group.last - group.first) * cython.sizeof(Key))
        self.counts[0] = 0
        for label in labels[:label_count]:
            self.counts[label + 1] = 0

    @cython.cfunc
    @cython.exceptval(0, check=True)
    def place(self, parent: u32, labels: BytePtr, count: Size) -> u32:
        """Claims free nodes for the children, and returns their base. Only children fill the holes."""
        while self.node(self.first_free).parent:
            self.first_free += 1
        candidate: u32 = self.first_free if count == 1 else max(self.first_free + 16, self.frontier) - 16
        while True:
            self.node(candidate)
            nodes, base = cython.cast(NodePtr, self.nodes.buffer.data), candidate ^ labels[0]
            fitted: Size = 0
            while fitted < count and nodes[base ^ labels[fitted]].parent == 0:
                fitted += 1
            if fitted == count:
                break
            candidate += 1
        nodes[parent].base = base
        for label in labels[:count]:
            nodes[base ^ label].parent = parent
        self.frontier = max(self.frontier, candidate)
        return base


@cython.final
@cython.cclass
class Trie:
    """Building it reorders `keys`."""

    def __init__(self, keys: Keys) -> None:
        builder: _Builder = _Builder()
        self.memory = builder.build(keys)
        self.nodes = cython.cast(NodePtr, self.memory.buffer.data)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def walk(self, node: u32, data: BytePtr, size: Size) -> u32:
        """The node that these bytes lead to, or 0, which has no value and leads nowhere."""
        index: Size
        for index in range(size):
            if node == 0:
                break
            node = child_of(self.nodes, node, data[index])
        return node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def longest(self, node: u32, data: BytePtr, size: Size, id: U32Ptr) -> Size:
        """The length of the longest key that goes on from `node` with these bytes, or 0. Sets its id."""
        length: Size = 0
        value: u32 = 0
        index: Size = 0
        while index < size and node:
            node = child_of(self.nodes, node, data[index])
            index += 1
            if self.nodes[node].value:
                length, value = index, self.nodes[node].value
        id[0] = value - 1
        return length
