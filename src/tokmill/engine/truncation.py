"""How many tokens of each text are kept, and where later windows begin."""

from collections.abc import Callable

from msgspec import Struct


class Truncation(Struct, frozen=True):
    """`budget` is what the template leaves for the texts. A `stride` asks for overlapping windows."""

    budget: int
    strategy: str
    from_end: bool
    stride: int | None

    @property
    def cuts_single_plainly(self) -> bool:
        """Whether a single text just keeps `budget` tokens."""
        return self.stride is None and self.strategy != "only_second"

    @property
    def limit(self) -> int:
        """How many tokens of a text are enough to know, or 0 for all."""
        return self.budget + 1 if self.stride is None else 0

    def kept(
        self,
        first: int,
        second: int | None,
        sample: int,
        whole_lengths: Callable[[int], tuple[int, int] | None],
    ) -> tuple[int, int]:
        """For texts that exceed the budget together. A length of `limit` or more may be too low."""
        budget = self.budget
        if budget == 0:
            return 0, 0
        if second is None:
            if self.strategy == "only_second":
                raise ValueError("truncation='only_second' needs a second text; use truncation=True")
            return budget, 0
        if self.strategy != "longest_first":
            spared = second if self.strategy == "only_first" else first
            if spared >= budget:
                raise ValueError(
                    f"in sample {sample}, the text that truncation={self.strategy!r} spares fills max_length "
                    "by itself; raise max_length or use truncation='longest_first'"
                )
            return (budget - spared, spared) if self.strategy == "only_first" else (spared, budget - spared)
        if 2 * min(first, second) <= budget:
            return (first, budget - first) if first <= second else (budget - second, second)
        half, odd = divmod(budget, 2)
        if odd and 0 < self.limit <= min(first, second):
            first, second = whole_lengths(sample) or (first, second)
        return (half + odd, half) if first > second else (half, half + odd)

    def skips(self, length: int, kept: int) -> range:
        """How many tokens lie before each window."""
        if self.stride is None or length <= kept:
            return range(1)
        if self.stride >= kept:
            raise ValueError(
                f"stride={self.stride} must be less than the {kept} tokens that a window has for the text; "
                "lower stride or raise max_length"
            )
        return range(0, length - self.stride, kept - self.stride)
