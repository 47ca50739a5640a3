# cython: infer_types=True
"""The text of aligned tokens."""

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u32
from cython.cimports.tokmill.engine.speller import Edges

from tokmill.engine import unicode
from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.vocabulary import Vocabulary


@cython.final
@cython.cclass
class Speller:
    """An added or unknown token is shown as the text that it matched, and any other as the vocabulary has it.

    A place is twice a token's index, plus 1 in the second text. `known_edges` has 32 bits for each id.
    """

    def __init__(
        self, vocabulary: Vocabulary, known_edges: Memory, first: Encoded, second: Encoded | None
    ) -> None:
        self.vocabulary, self.known_edges = vocabulary, known_edges
        self.texts = (first,) if second is None else (first, second)

    @cython.cfunc
    def irregular(self) -> dict:
        if self.spelled is None:
            self.spelled = {
                2 * index + side: text
                for side, encoded in enumerate(self.texts)
                for index, text in encoded.spelled().items()
            }
        return self.spelled

    def spell(self, place: int | None, id: int) -> str:
        return self.irregular().get(place) or self.vocabulary.token_of(id) or ""

    @cython.cfunc
    def edge_spaces(self, place: Size, id: u32) -> Edges:
        """How many spaces a token begins and ends with."""
        known = cython.cast(U32Ptr, self.known_edges.buffer.data) + id
        if known[0] and not (self.irregular() and place in self.spelled):
            return Edges(known[0] >> 16 & 0x7FFF, known[0] & 0xFFFF)
        text = self.spell(place, id)
        edges = Edges(len(text) - len(text.lstrip(SPACES)), len(text) - len(text.rstrip(SPACES)))
        if place not in self.spelled and len(text) <= 0x7FFF:
            known[0] = 0x80000000 | edges.leading << 16 | edges.trailing
        return edges


SPACES = ALPHABET[0x20] + "".join(
    [chr(char) for first, last in unicode.ranges("space") for char in range(first, last + 1)]
)
