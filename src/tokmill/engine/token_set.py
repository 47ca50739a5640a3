# cython: infer_types=True
"""Looks whole tokens up in a hash table, which reads less memory than a trie and is quicker to build."""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import digest
from cython.cimports.tokmill.engine.layout import BytePtr, Size, U32Ptr, u32, u64
from cython.cimports.tokmill.engine.trie import KeyPtr, Keys

INDEX_MASK = cython.declare(u32, (1 << 25) - 1)


@cython.final
@cython.cclass
class TokenSet:
    """A slot has 7 bits of hash, and a key's index + 1."""

    def __init__(self, keys: Keys) -> None:
        bits = (2 * int(keys.count) + 64).bit_length()
        # Probing does not wrap round, so in the worst case it runs past the end by all the keys.
        self.keys, self.shift, self.memory = (
            keys,
            64 - bits,
            Memory(((1 << bits) + keys.count) * cython.sizeof(u32)),
        )
        self.slots = cython.cast(U32Ptr, self.memory.buffer.data)
        index: Size
        for index in range(keys.count):
            key = cython.cast(KeyPtr, keys.entries.buffer.data)[index]
            hash = digest(keys.text.buffer.data + key.start, key.size)
            slot = self.slots + (hash >> self.shift)
            while slot[0]:
                slot += 1
            slot[0] = cython.cast(u32, hash) & ~INDEX_MASK | index + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, text: BytePtr, size: Size) -> KeyPtr:
        hash: u64 = digest(text, size)
        slot = self.slots + (hash >> self.shift)
        while slot[0]:
            if not (slot[0] ^ cython.cast(u32, hash)) & ~INDEX_MASK:
                key = cython.cast(KeyPtr, self.keys.entries.buffer.data) + (slot[0] & INDEX_MASK) - 1
                if key.size == size and memcmp(self.keys.text.buffer.data + key.start, text, size) == 0:
                    return key
            slot += 1
        return cython.NULL
