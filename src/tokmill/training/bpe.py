"""Byte-pair encoding: the most frequent pair of neighbours becomes a token, until there are enough.

WordPiece vocabularies are learned the same way, with the prefix that marks a word's later tokens.
"""

from collections.abc import Callable

from tokmill.training.corpus import Corpus
from tokmill.training.options import Options
from tokmill.training.pairs import Pairs
from tokmill.training.progress import track

MAX_PIECE_LENGTH = 256


def learn_merges(
    corpus: Corpus,
    alphabet: list[str],
    wanted: int,
    prefix: str,
    is_reserved: Callable[[str], bool],
    options: Options,
) -> tuple[list[str], list[tuple[str, str]]]:
    """Returns the alphabet with up to `wanted` new tokens after it, and the merge that makes each."""
    longest = options.max_piece_length or MAX_PIECE_LENGTH
    pairs = Pairs(corpus, len(alphabet), wanted, max(options.min_frequency, 1), longest)
    tokens = list(alphabet)
    known = set(alphabet)
    merges = []
    for _ in track(range(wanted), "Merging pairs", options.show_progress):
        for left_symbol, right_symbol in iter(pairs.pop, None):
            left, right = tokens[left_symbol - 1], tokens[right_symbol - 1]
            token = left + right[len(prefix) :]
            # A token can come up twice only where the text itself holds the prefix or the suffix.
            if token not in known and not is_reserved(token):
                break
        else:
            break
        pairs.merge()
        tokens.append(token)
        known.add(token)
        merges.append((left, right))
    return tokens, merges
