# cython: infer_types=True
"""The normalizers that treat each character by itself."""

from functools import cache

import cython
from cython.cimports.tokmill.engine.char_table import CharTable, Replacements
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size
from cython.cimports.tokmill.engine.layout import BytePtr, PiecePtr, Size, WorkPtr, u8
from cython.cimports.tokmill.engine.normalizers.sparse import Changes, SparseRewriter
from cython.cimports.tokmill.engine.utf8 import write_char

from tokmill.engine import unicode
from tokmill.engine.char_table import singles

# What becomes of a character. Zero keeps it.
DROP = cython.declare(u8, 1)
BLANK = cython.declare(u8, 2)
PAD = cython.declare(u8, 3)
REPLACE = cython.declare(u8, 4)


@cython.final
@cython.cclass
class CharMap(SparseRewriter):
    """A character's kind in `actions` says what becomes of it."""

    replacements: Replacements

    def __init__(self, actions: CharTable, replacements: Replacements = None) -> None:
        self.replacements = replacements
        images: list[int | None] = []
        for byte in range(0x80):
            action = actions.kinds[byte]
            images.append(
                replacements.get(byte)[1] if action == REPLACE else {0: byte, BLANK: 0x20}.get(action)
            )
        super().__init__(Changes(actions, images), looks_back=False)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        padded = cython.declare(u8[8])
        char, end = char_at(piece.data + start), start + char_size(piece.data[start])
        action = self.flagged.kinds[char]
        if action == REPLACE:
            entry: BytePtr = self.replacements.get(char)
            self.put(work, piece, start, end, entry + 1, entry[0])
        elif action != DROP:
            size: Size = 2 + write_char(padded + 1, char) if action == PAD else 1
            padded[0] = padded[size - 1] = 0x20
            self.put(work, piece, start, end, padded, size)
        return end

    def is_local(self) -> bool:
        return True


@cache
def _lowercase() -> Replacements:
    return Replacements(unicode.mapping("lowercase"))


def folder(marks: str | None, lowercase: bool) -> CharMap:
    """Drops the named set of marks, and lowercases the rest."""
    actions = CharTable()
    if lowercase:
        actions.paint(singles(unicode.mapping("lowercase")), REPLACE)
    if marks:
        actions.paint(unicode.ranges(marks), DROP)
    return CharMap(actions, _lowercase() if lowercase else None)


def bert_cleaner(clean_text: bool, pad_chinese: bool) -> CharMap:
    actions = CharTable()
    if pad_chinese:
        actions.paint(unicode.ranges("bert_chinese"), PAD)
    if clean_text:
        actions.paint(unicode.ranges("space"), BLANK).paint(unicode.ranges("bert_control"), DROP)
    return CharMap(actions)


def nmt() -> CharMap:
    dropped = [(0x01, 0x08), (0x0E, 0x1F), *singles([0x0B, 0x7F, 0x8F, 0x9F])]
    blanked = [
        (0x200B, 0x200F),
        *singles([0x09, 0x0A, 0x0C, 0x0D, 0x1680, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD]),
    ]
    return CharMap(CharTable().paint(dropped, DROP).paint(blanked, BLANK))
