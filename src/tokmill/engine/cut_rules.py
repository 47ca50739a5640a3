"""Combines the verdicts of a row of pre-tokenizers into cutters."""

from collections.abc import Sequence
from functools import cache

from tokmill.engine.cutter import Cutter, classify
from tokmill.engine.joins import Joins
from tokmill.engine.pre_tokenizers.split import Split
from tokmill.engine.stage import Stage
from tokmill.engine.trials import pieces_of
from tokmill.engine.verdicts import BEFORE, BREAK, DROP, INSIDE, LOOSE, UNSAFE

SPACE = 0x20
SURROGATES = range(0xD800, 0xE000)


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
        self.lead, self.plain, self.plain_after_space = self._plain_starts()
        self.verdict, self.binds = cache(self._chosen_verdict), cache(self._binds)
        self.breaks_before_space = all(
            self._proven(char, SPACE, len(stages)) == BREAK for char in self.members
        )

    def cutters(self, joins: Joins | None) -> tuple[Cutter, Cutter]:
        """For bare ids, and for aligned tokens, where it must be known whether a cut ends a word."""
        cutter = Cutter(self, joins, (INSIDE, LOOSE))
        if joins is None:
            return cutter, cutter
        verdicts = {self.verdict(left, right) & ~BEFORE for left in self.members for right in self.members}
        return cutter, Cutter(self, joins, (INSIDE,)) if LOOSE in verdicts else cutter

    def _binds(self, left: int, right: int) -> bool:
        """A piece in which all neighbours are bound is one word: itself, with `lead` for a leading space."""
        if left == SPACE:
            return right in self.plain_after_space
        return left in self.plain and right in self.plain and self._all_bind(left, right)

    def _all_bind(self, left: int, right: int) -> bool:
        return all(stage.binds(left, right) for stage in self.stages)

    def _plain_starts(self) -> tuple[str, set[int], set[int]]:
        """What a space before a word becomes, and the members that pass unchanged: alone, and after it."""
        words = pieces_of(self.stages, " a", continues=True)
        lead = words[0].removesuffix("a") if len(words) == 1 else ""
        plain = {
            char
            for char in self.members
            if char != SPACE
            and char not in SURROGATES
            and self._all_bind(char, char)
            and pieces_of(self.stages, chr(char), continues=True) == [chr(char)]
        }
        # An ASCII marker could be an apostrophe, which takes only some letters with it.
        if len(lead) > 1 or (lead.strip() and lead.isascii()):
            return "", plain, set()
        return (
            lead,
            plain,
            {
                char
                for char in plain
                if pieces_of(self.stages, " " + chr(char), continues=True) == [lead + chr(char)]
            },
        )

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
