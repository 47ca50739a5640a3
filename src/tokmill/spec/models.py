"""Models, which turn one word into ids."""

from tokmill.spec.component import Component

ID_LIMIT = 1 << 24


class BPE(Component, frozen=True):
    vocab: dict[str, int]
    # Best first. Each is a pair, or the two joined by a space, as the file had it.
    merges: list[str | tuple[str, str]]
    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    # One rank per merge where merges can tie, as in SentencePiece. The leftmost of tied merges wins.
    ranks: tuple[int, ...] = ()
    # SentencePiece's user-defined symbols: matched whole, longest first, and never merged.
    atoms: tuple[str, ...] = ()


class Unigram(Component, frozen=True):
    vocab: list[tuple[str, float]]
    unk_id: int | None = None
    byte_fallback: bool = False
    # Pieces that no text may match, such as SentencePiece's control and unused ones.
    hidden_ids: tuple[int, ...] = ()
    # Where set, a segmentation is drawn with probability proportional to its likelihood to this power.
    sampling_alpha: float | None = None


class WordPiece(Component, frozen=True):
    vocab: dict[str, int]
    unk_token: str = "[UNK]"
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


class WordLevel(Component, frozen=True):
    vocab: dict[str, int]
    unk_token: str = "<unk>"


class Bytes(Component, frozen=True):
    """ByT5's model: an id is a UTF-8 byte plus `offset`. The ids below that are added tokens."""

    offset: int = 3


Model = BPE | Unigram | WordPiece | WordLevel | Bytes
