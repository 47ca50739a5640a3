"""The choices that apply to any training run, whatever its pipeline."""

from collections.abc import Iterable
from numbers import Integral

from msgspec import Struct

from tokmill.spec.models import ID_LIMIT

# Scratch space and time per character grow with the longest piece.
PIECE_LENGTH_LIMIT = 4096


class Options(Struct, frozen=True, kw_only=True):
    """docs/training.md describes each. None leaves the choice to the model type."""

    vocab_size: int
    allow_smaller: bool = False
    min_frequency: int = 1
    max_piece_length: int | None = None
    character_coverage: float | None = None
    limit_alphabet: int | None = None
    initial_alphabet: Iterable[str] = ()
    shrinking_factor: float = 0.7
    n_sub_iterations: int = 2
    hold_back: float = 0.0
    show_progress: bool = True
    show_counting: bool = True

    def __post_init__(self) -> None:
        check_whole("vocab_size", self.vocab_size, 1, ID_LIMIT)
        check_whole("min_frequency", self.min_frequency, 0, 1 << 62)
        check_whole("n_sub_iterations", self.n_sub_iterations, 1, 100)
        if self.max_piece_length is not None:
            check_whole("max_piece_length", self.max_piece_length, 1, PIECE_LENGTH_LIMIT)
        if self.limit_alphabet is not None:
            check_whole("limit_alphabet", self.limit_alphabet, 1, ID_LIMIT)
        if self.character_coverage is not None and not 0 < self.character_coverage <= 1:
            raise ValueError(
                f"character_coverage must be above 0 and at most 1, not {self.character_coverage}"
            )
        if not 0 < self.shrinking_factor <= 0.99:
            raise ValueError(
                f"shrinking_factor must be above 0 and at most 0.99, not {self.shrinking_factor}"
            )
        if not 0 <= self.hold_back <= 0.5:
            raise ValueError(f"hold_back must be from 0 to 0.5, not {self.hold_back}")


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, not {value}")
