"""Chooses the single characters that a vocabulary starts from."""

from collections import Counter

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.spec.models import BPE, Model, WordPiece
from tokmill.training.corpus import CONTINUES, ENDS, FLAG_BITS
from tokmill.training.options import Options

# With byte fallback, leaving the rarest characters out loses nothing and frees their ids.
FALLBACK_COVERAGE = 0.9999


def affixes(model: Model) -> tuple[str, str]:
    """What marks a token that continues a word, and one that ends it."""
    prefix = model.continuing_subword_prefix if isinstance(model, BPE | WordPiece) else None
    suffix = model.end_of_word_suffix if isinstance(model, BPE) else None
    return prefix or "", suffix or ""


def choose_alphabet(
    letters: dict[int, int], model: Model, byte_level: bool, options: Options
) -> tuple[list[str], dict[int, int]]:
    """Returns the alphabet, and for each counted letter in it its symbol: its index plus one."""
    prefix, suffix = affixes(model)

    def spell(letter: int) -> str:
        char = chr(letter >> FLAG_BITS)
        return (prefix if letter & CONTINUES else "") + char + (suffix if letter & ENDS else "")

    if byte_level:
        required = set(map(ord, ALPHABET))
        covered = _cover(letters, required, 1.0, None)
    else:
        required = {ord(char) for chars in options.initial_alphabet for char in chars}
        default = FALLBACK_COVERAGE if getattr(model, "byte_fallback", False) else 1.0
        covered = _cover(letters, required, options.character_coverage or default, options.limit_alphabet)

    seen = [letter for letter in letters if letter >> FLAG_BITS in covered]
    plain = {spell(code << FLAG_BITS) for code in covered}
    anywhere = [code << FLAG_BITS | flags for code in required for flags in range(1 << FLAG_BITS)]
    alphabet = sorted(plain) + sorted(set(map(spell, seen + anywhere)) - plain)
    symbols = {token: symbol for symbol, token in enumerate(alphabet, 1)}
    return alphabet, {letter: symbols[spell(letter)] for letter in seen}


def _cover(letters: dict[int, int], required: set[int], coverage: float, limit: int | None) -> set[int]:
    """The required code points, and the most frequent others until they cover that share of the text."""
    counts: Counter[int] = Counter()
    for letter, count in letters.items():
        counts[letter >> FLAG_BITS] += count
    covered = set(required)
    spare = (1 - coverage) * counts.total()
    missing = counts.total() - sum(counts[code] for code in required)
    for code, count in counts.most_common():
        if missing <= spare or (limit and len(covered) >= limit):
            break
        if code not in covered:
            covered.add(code)
            missing -= count
    return covered
