# cython: infer_types=True
"""Which neighbouring characters some token of a vocabulary spans."""

from collections.abc import Iterable

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size
from cython.cimports.tokmill.engine.joins import PAIR_BITS, pair_bit
from cython.cimports.tokmill.engine.layout import CODE_POINTS, BytePtr, Flag, Size, Status, u8
from cython.cimports.tokmill.engine.trie import KeyPtr, Keys


@cython.final
@cython.cclass
class Joins:
    """Where no token spans a gap, BPE and Unigram treat its two sides apart, so a word can be cut there.

    Pairs are kept as hashed bits: a collision only loses a cut. A character that is no token by itself has
    the strangeness `unknown`, and a gap stays whole if that of its two characters adds up to 2.
    """

    def __init__(self, keys: Keys, unknown: u8) -> None:
        self.char_pairs, self.byte_pairs = Memory(1 << (PAIR_BITS - 3)), Memory(1 << 16)
        self.strangeness = CharTable()
        if unknown:
            self.strangeness.paint([(0, CODE_POINTS)], unknown)
        entries = cython.cast(KeyPtr, keys.entries.buffer.data)
        for key in entries[: keys.count]:
            token = keys.text.buffer.data + key.start
            self.note(token, key.size)
            if unknown and key.size == char_size(token[0]):
                self.strangeness.kinds[char_at(token)] = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def note(self, token: BytePtr, size: Size) -> Status:
        """A byte-level token may begin or end inside a character. Then only the two bytes are known."""
        left: Size = -1
        position: Size
        for position in range(size):
            if token[position] & 0xC0 == 0x80:
                continue
            whole: Flag = position + char_size(token[position]) <= size
            if whole and left >= 0 and left + char_size(token[left]) == position:
                bit = pair_bit(char_at(token + left), char_at(token + position))
                self.char_pairs.buffer.data[bit >> 3] |= 1 << (bit & 7)
            elif position:
                self.byte_pairs.buffer.data[token[position] << 8 | token[position - 1]] = True
            left = position

    def bind(self, missing_bytes: Iterable[int]) -> None:
        """Forbids cuts beside at least the characters that hold a byte which the model cannot spell."""
        for byte in missing_bytes:
            if byte < 0x80:
                self.strangeness.kinds[byte] = 2
            elif 0xF1 <= byte <= 0xF4:
                self.strangeness.paint([((byte & 7) << 18, (byte & 7) << 18 | 0x3FFFF)], 2)
            elif byte <= 0xF0 and byte not in (0xC0, 0xC1):
                self.strangeness.paint([(0x80, CODE_POINTS)], 2)

    def guard_ends(self, tokens: Iterable[str]) -> None:
        """Forbids cuts beside the first and the last character of each of these."""
        for token in tokens:
            for char in token[0], token[len(token) - 1]:
                self.strangeness.kinds[ord(char)] = 2
