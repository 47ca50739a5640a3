"""Combines the verdicts of a row of pre-tokenizers into cutters."""

from collections.abc import Sequence
from functools import cache

from tokmill.engine.cutter import Cutter, classify
from tokmill.engine.joins import Joins
from tokmill.engine.pre_tokenizers.split import Split
from tokmill.engine.stage import Stage
from tokmill.engine.verdicts import BEFORE, BREAK, DROP, INSIDE, LOOSE, UNSAFE

SPACE = 0x20


def provable_from(stages: Sequence[Stage]) -> int:
    """The index from which on all stages have verdicts that are of use."""
    for index in reversed(range(len(stages))):
        stage = stages[index]
        # A piece that begins at a cut gets no prefix. That rules out the breaks of such a stage.
        starves = isinstance(stage, Split) and not stage.drops_delimiters() and _adds_prefix(stages[index:])
        if stage.char_tables() is None or starves:
            return index + 1
    return 0


def _adds_prefix(stages: Sequence[Stage]) -> bool:
    return any(stage.adds_prefix() for stage in stages)


class CutRules:
    def __init__(self, stages: Sequence[Stage], joins: Joins | None) -> None:
        self.stages = stages
        tables = [table for stage in stages for table in stage.char_tables() or ()]
        tables += [] if joins is None else [joins.strangeness]
        landmarks = "".join(sorted(set(" ").union(*[stage.landmarks() for stage in stages])))
        self.classes, self.members = classify(tables, landmarks)
        self.space_image = SPACE
        for stage in stages:
            self.space_image = self._image(stage, self.space_image)
        self.verdict = cache(self._chosen_verdict)
        self.breaks_before_space = all(
            self._proven(char, SPACE, len(stages)) == BREAK for char in self.members
        )

    def cutter(self, joins: Joins | None) -> Cutter:
        return Cutter(self.classes, self.members, self.verdict, joins, self.space_image)

    @staticmethod
    def _image(stage: Stage, char: int) -> int:
        return stage.space_image() if char == SPACE else char

    def _chosen_verdict(self, left: int, right: int) -> int:
        """Keeps a space with the word after it, and other spaces together, which makes for fewer pieces."""
        verdict = self._proven(left, right, len(self.stages))
        if left != SPACE:
            return verdict
        return BEFORE if verdict & BEFORE or (self.breaks_before_space and right != SPACE) else UNSAFE

    def _proven(self, left: int, right: int, stage_count: int) -> int:
        """The first stage that breaks decides, provided that none before it objects."""
        result, before = INSIDE, 0
        first, second = left, right
        for index, stage in enumerate(self.stages[:stage_count]):
            verdict = stage.verdict(first, second)
            if verdict & BEFORE:
                # The stage must really see both characters, and the earlier ones must allow the cut.
                allowed = all(
                    self._proven(char, left, index) in (LOOSE, INSIDE, BREAK) for char in self.members
                )
                if result != INSIDE or before or left >= 0x80 or not allowed:
                    return UNSAFE
                verdict, before = verdict & ~BEFORE, BEFORE
            if verdict == UNSAFE or (verdict == BREAK and _adds_prefix(self.stages[index + 1 :])):
                return before
            if verdict in (BREAK, DROP):
                return before | BREAK
            result = min(result, verdict)
            first, second = self._image(stage, first), self._image(stage, second)
        return before | result
