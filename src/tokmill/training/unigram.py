"""Unigram: start from many pieces, estimate how often each is used, drop the least useful, and repeat.

A piece is worth the tokens that it saves: its expected count, times how many more tokens its likeliest
substitute has. Pruning by that, and not by likelihood, makes texts several percent shorter.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tokmill.engine.threads import thread_count
from tokmill.training.corpus import Corpus
from tokmill.training.lattice import LONGEST_RUN, UNIT, Lattice
from tokmill.training.options import Options
from tokmill.training.progress import track
from tokmill.training.seeds import find_seeds

MAX_PIECE_LENGTH = 16
SEEDS_PER_PIECE = 5
# Every thread has its own table of counts, so one is started only for this many places.
PLACES_PER_THREAD = 1 << 18
# Sums of such multiples are exact, which lets the engine prove more of its cuts safe.
SCORE_STEP = 2.0**-20


def learn_pieces(
    corpus: Corpus, alphabet: list[str], wanted: int, is_reserved: Callable[[str], bool], options: Options
) -> dict[str, float]:
    """Returns the alphabet and up to `wanted` longer pieces with their log probabilities, likeliest first."""
    lattice = _seed(corpus, len(alphabet), wanted, options)

    def spellings() -> list[str]:
        spans = zip(lattice.pieces["start"].tolist(), lattice.pieces["length"].tolist(), strict=True)
        return [corpus.spell(start, length, alphabet) for start, length in spans]

    for size in track(_schedule(lattice, wanted, options), "Pruning pieces", options.show_progress):
        _estimate(lattice, corpus, options.n_sub_iterations)
        counts = lattice.pieces["count"]
        # One use is taken off: what occurs once in the corpus says little about other text.
        worth = np.maximum(counts - 1, counts / 100) * (lattice.substitute_sizes() - 1.0)
        if size == wanted:
            worth[[is_reserved(piece) for piece in spellings()]] = -np.inf
        _keep_best(lattice, worth, size)

    _estimate(lattice, corpus, options.n_sub_iterations)
    scores = (np.round(np.log(_probabilities(lattice)) / SCORE_STEP) * SCORE_STEP).tolist()
    scored = dict.fromkeys(alphabet, scores[0]) | dict(zip(spellings()[1:], scores[1:], strict=True))
    return dict(sorted(scored.items(), key=lambda item: -item[1]))


def _seed(corpus: Corpus, alphabet_size: int, wanted: int, options: Options) -> Lattice:
    longest = min(int(options.max_piece_length or MAX_PIECE_LENGTH), LONGEST_RUN)
    # A corpus that is small for its vocabulary needs more than its maximal repeats: all repeats, and then
    # ever longer substrings that occur once.
    once_lengths = (
        [1 << power for power in range(longest.bit_length() + 1)] if options.min_frequency < 2 else [1]
    )
    for once_length, maximal_only in [(1, True), *((length, False) for length in once_lengths)]:
        min_counts = [
            max(1 + (length > once_length), options.min_frequency) for length in range(2, longest + 1)
        ]
        pieces, starts = find_seeds(corpus, alphabet_size, min_counts, maximal_only)
        if np.count_nonzero(pieces["length"] > 1) >= wanted * (2 if maximal_only else 1.1):
            break
    lattice = Lattice(corpus, pieces, starts)
    _keep_best(lattice, (pieces["count"] - 0.99) * pieces["length"], SEEDS_PER_PIECE * wanted)
    lattice.pieces["count"] *= lattice.pieces["length"]
    return lattice


def _schedule(lattice: Lattice, wanted: int, options: Options) -> list[int]:
    """How many longer pieces each round leaves."""
    sizes = [int(np.count_nonzero(lattice.pieces["length"] > 1))]
    while len(sizes) == 1 or sizes[-1] > wanted:
        sizes.append(max(wanted, int(sizes[-1] * options.shrinking_factor)))
    return sizes[1:]


def _keep_best(lattice: Lattice, worth: np.ndarray, size: int) -> None:
    """Keeps every single character, and `size` longer pieces of finite worth."""
    kept = lattice.pieces["length"] <= 1
    longer = np.flatnonzero(~kept & np.isfinite(worth))
    kept[longer[np.argsort(-worth[longer], kind="stable")[:size]]] = True
    lattice.keep(kept)


def _probabilities(lattice: Lattice) -> np.ndarray:
    # Taking off half a use starves rare pieces, as the digamma function does in variational Bayes.
    counts = np.maximum(lattice.pieces["count"] - 0.5, 0.01)
    return counts / counts.sum()


def _estimate(lattice: Lattice, corpus: Corpus, iterations: int) -> None:
    """Expectation-maximization: counts give probabilities, and those give better counts."""
    parts = min(thread_count(), corpus.size // PLACES_PER_THREAD + 1)
    lattice.weigh(_probabilities(lattice))
    with ThreadPoolExecutor(parts) as pool:
        for _ in range(iterations):
            lattice.pieces["count"] = (
                sum(pool.map(lambda part: lattice.expect(part, parts), range(parts))) / UNIT
            )
            lattice.weigh(_probabilities(lattice))
