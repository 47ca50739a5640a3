# cython: infer_types=True
"""The text of aligned tokens."""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.layout import Flag, Size, Status, TokenPtr
from cython.cimports.tokmill.engine.speller import Edges

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.char_table import members
from tokmill.engine.vocabulary import Vocabulary

SPACE_LETTER = cython.declare(cython.Py_UCS4, ALPHABET[0x20])
_SPACES = cython.declare(CharTable, members("space"))


@cython.final
@cython.cclass
class Speller:
    """An added or unknown token is shown as the text that it matched, and any other as the vocabulary has it.

    A place is twice a token's index, plus 1 in the second text. Only `trim` needs `known_edges`.
    """

    def __init__(
        self, vocabulary: Vocabulary, known_edges: Memory | None, first: Encoded, second: Encoded | None
    ) -> None:
        self.vocabulary = vocabulary
        self.texts = (first,) if second is None else (first, second)
        if known_edges is not None:
            self.known_edges = known_edges
            self.is_spelled = Memory(max(self.irregular(), default=-1) + 1)
            place: Size
            for place in self.spelled:
                self.is_spelled.buffer.data[place] = True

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
    @cython.exceptval(-1)
    def trim(
        self, spans: cython.pointer[int64_t], tokens: TokenPtr, count: Size, place: Size, spares_prefix: Flag
    ) -> Status:
        """Takes the spaces at each token's ends out of its span. `place` is that of the first."""
        known = cython.cast(cython.pointer[Edges], self.known_edges.buffer.data)
        is_spelled = self.is_spelled.buffer
        index: Size
        for index in range(count):
            spaces = known[tokens[index].id]
            if place < is_spelled.size and is_spelled.data[place]:
                spaces = _edges(self.spelled[place])
            start, end = spans[2 * index], spans[2 * index + 1]
            if not (spares_prefix and (index == 0 or start == 0) and spaces.leading == 1):
                start = min(start + spaces.leading, end)
            if end >= spaces.trailing:
                end = max(end - spaces.trailing, start)
            spans[2 * index], spans[2 * index + 1] = start, end
            place += 2


def edges_by_id(tokens: list) -> Memory:
    memory: Memory = Memory(len(tokens) * cython.sizeof(Edges))
    id: Size
    for id in range(len(tokens)):
        cython.cast(cython.pointer[Edges], memory.buffer.data)[id] = _edges(tokens[id] or "")
    return memory


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_space(char: cython.Py_UCS4) -> Flag:
    return char == SPACE_LETTER or _SPACES.kinds[ord(char)]


@cython.cfunc
def _edges(text: str) -> Edges:
    edges = Edges(0, 0)
    while edges.leading < len(text) and _is_space(text[edges.leading]):
        edges.leading += 1
    while edges.trailing < len(text) and _is_space(text[len(text) - 1 - edges.trailing]):
        edges.trailing += 1
    return edges
