"""The letters by which byte-level vocabularies spell bytes."""

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = map(chr, range(0x100, 0x200))

# A printable byte is its own Latin-1 letter. The others take the letters from U+0100 on, in order.
ALPHABET = "".join(chr(byte) if byte in _PRINTABLE else next(_STAND_INS) for byte in range(256))
