# cython: infer_types=True
"""Every way to cut every word of a corpus into candidate pieces, stored as one number per place.

The pieces that start at a place are all prefixes of the longest of them. So each place names that one,
each piece names its longest prefix, and no text is ever looked up again.
"""

import cython
import numpy as np
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Size, u32, u64
from cython.cimports.tokmill.training.corpus import BLOCK_BITS, Corpus

# Words must be broken into runs of at most this many symbols, which bounds the scratch space.
LONGEST_RUN = 1024
# Expected counts are summed as whole multiples of 1 / UNIT, so that the order of summing changes nothing.
UNIT = 1 << 16
# A run's probabilities are multiplied by this whenever they fall below its inverse.
RESCALE = cython.declare(cython.double, 1e100)

Link = cython.struct(probability=cython.double, prefix=u32, length=u32)
# `share` is the chance that a cut at the edge's start is followed by its piece, up to a factor per start.
Edge = cython.struct(share=cython.double, piece=u32, length=u32)


@cython.final
@cython.cclass
class Lattice:
    """`pieces` and `longest` are as `find_seeds` returns them."""

    corpus: Corpus
    longest: u32[::1]
    pieces = cython.declare(object, visibility="readonly")
    max_length: Size
    link_memory: Memory
    links: cython.pointer[Link]

    def __init__(self, corpus: Corpus, pieces: np.ndarray, longest: np.ndarray) -> None:
        self.corpus = corpus
        self.longest = longest
        self.pieces = pieces
        self.max_length = pieces["length"].max()

    def keep(self, wanted: np.ndarray) -> None:
        """Removes the pieces whose entry is false, and numbers the others anew. Call `weigh` next."""
        prefixes: u32[:] = self.pieces["prefix"]
        kept: cython.uchar[::1] = wanted.view(np.uint8)
        # A piece's new number, or else that of its longest kept prefix. A prefix comes before its piece.
        numbers: u32[::1] = np.zeros(len(wanted), np.uint32)
        last: u32 = 0
        for piece in range(1, kept.shape[0]):
            prefixes[piece] = numbers[prefixes[piece]]
            last += kept[piece]
            numbers[piece] = last if kept[piece] else prefixes[piece]
        for place in range(self.corpus.size):
            self.longest[place] = numbers[self.longest[place]]
        self.pieces = self.pieces[wanted]

    def weigh(self, probabilities: cython.double[::1]) -> None:
        prefixes: u32[:] = self.pieces["prefix"]
        lengths: u32[:] = self.pieces["length"]
        self.link_memory = Memory(len(self.pieces) * cython.sizeof(Link))
        self.links = cython.cast(cython.pointer[Link], self.link_memory.buffer.data)
        for piece in range(prefixes.shape[0]):
            self.links[piece] = Link(probabilities[piece], prefixes[piece], lengths[piece])

    def expect(self, part: Size, parts: Size) -> np.ndarray:
        """How often each piece is expected, in UNITs, in one of `parts` equal parts of the corpus."""
        totals: u64[::1] = np.zeros(len(self.pieces), np.uint64)
        edge_memory: Memory = Memory(LONGEST_RUN * self.max_length * cython.sizeof(Edge))
        edges = cython.cast(cython.pointer[Edge], edge_memory.buffer.data)
        edge_ends: u32[::1] = np.zeros(LONGEST_RUN + 1, np.uint32)
        onward: cython.double[::1] = np.zeros(LONGEST_RUN + 1)
        inverse: cython.double[::1] = np.zeros(LONGEST_RUN)
        flows: cython.double[::1] = np.zeros(LONGEST_RUN + 1)
        unit: cython.double = UNIT
        longest = cython.address(self.longest[0])
        links = self.links
        start = self.corpus.size * part // parts
        stop = self.corpus.size * (part + 1) // parts

        with cython.nogil:
            while start and longest[start - 1]:  # This run began in the part before.
                start += 1
            while start < stop:
                size: Size = 0
                while longest[start + size]:
                    size += 1

                # Backward: the probability of the rest of the run, from each place on.
                onward[size] = 1.0
                edge_count: Size = 0
                for at in range(size - 1, -1, -1):
                    total: cython.double = 0.0
                    piece = longest[start + at]
                    while piece:
                        share = links[piece].probability * onward[at + links[piece].length]
                        edges[edge_count] = Edge(share, piece, links[piece].length)
                        edge_count += 1
                        total += share
                        piece = links[piece].prefix
                    edge_ends[at] = edge_count
                    onward[at] = total
                    inverse[at] = 1.0 / total
                    flows[at] = 0.0
                    if total * RESCALE < 1.0:
                        for later in range(at, min(size, at + self.max_length) + 1):
                            # An edge that ends at the cap outweighs its rivals just as surely.
                            onward[later] = min(onward[later], RESCALE) * RESCALE

                # Forward: the run's count flows from its start along the edges, split by their shares.
                edge_ends[size] = 0
                flows[0] = unit * self.corpus.weights[start >> BLOCK_BITS]
                for at in range(size):
                    if flows[at] >= 1.0:
                        scale = flows[at] * inverse[at]
                        for edge in range(edge_ends[at + 1], edge_ends[at]):
                            flow = edges[edge].share * scale
                            flows[at + edges[edge].length] += flow
                            totals[edges[edge].piece] += cython.cast(cython.longlong, flow)
                start += size + 1
        return np.asarray(totals)

    def substitute_sizes(self) -> np.ndarray:
        """For each longer piece, how many other pieces the likeliest way to spell it takes."""
        starts: u64[:] = self.pieces["start"]
        sizes: u32[::1] = np.zeros(len(self.pieces), np.uint32)
        best: cython.double[::1] = np.ones(self.max_length + 1)
        steps: u32[::1] = np.zeros(self.max_length + 1, np.uint32)
        for whole in range(1, starts.shape[0]):
            length: Size = self.links[whole].length
            # Both tables are indexed by how many symbols remain.
            for remaining in range(1, length + 1):
                best[remaining] = 0.0
                piece = self.longest[starts[whole] + length - remaining]
                while piece:
                    link = self.links[piece]
                    if link.length <= remaining and link.length < length:
                        probability = link.probability * best[remaining - link.length]
                        if probability >= best[remaining]:
                            best[remaining] = probability
                            steps[remaining] = steps[remaining - link.length] + 1
                    piece = link.prefix
            sizes[whole] = steps[length]
        return np.asarray(sizes)
