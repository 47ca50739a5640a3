"""Builds the stages for each type of pre-tokenizer."""

from tokmill.engine import unicode
from tokmill.engine.matchers import matcher_for
from tokmill.engine.matchers.basic import CharRun, Literal, script_runs, word_or_symbol_runs
from tokmill.engine.normalizers.byte_level import ByteLetters
from tokmill.engine.pre_tokenizers.metaspace import MarkSpaces
from tokmill.engine.pre_tokenizers.split import Split
from tokmill.engine.stage import Stage
from tokmill.spec import pre_tokenizers as spec
from tokmill.spec.component import Pattern


def stages_for(step: spec.PreTokenizer) -> list[Stage]:
    match step:
        case spec.BertPreTokenizer():
            return stages_for(spec.WhitespaceSplit()) + stages_for(spec.Punctuation())
        case spec.ByteLevel():
            from tokmill.engine.matchers.scanners import GPT2

            prefix = [MarkSpaces(" ", "always")] if step.add_prefix_space else []
            words = [Split(matcher_for(Pattern(regex=GPT2)))] if step.use_regex else []
            return [*prefix, *words, ByteLetters()]
        case spec.CharDelimiterSplit():
            return [Split(Literal(step.delimiter), "Removed")]
        case spec.Digits():
            return [Split(CharRun(unicode.ranges("numeric"), most=1 if step.individual_digits else None))]
        case spec.FixedLength():
            return [Split(CharRun([(0, 0x10FFFF)], most=step.length))]
        case spec.Metaspace():
            words = [Split(Literal(step.replacement), "MergedWithNext")] if step.split else []
            return [MarkSpaces(step.replacement, step.prepend_scheme), *words]
        case spec.Punctuation():
            return [Split(CharRun(unicode.ranges("punctuation"), most=1), step.behavior)]
        case spec.Split():
            return [Split(matcher_for(step.pattern), step.behavior, step.invert)]
        case spec.UnicodeScripts():
            return [Split(script_runs(), "Removed", invert=True)]
        case spec.Whitespace():
            return [Split(word_or_symbol_runs(), "Removed", invert=True)]
        case spec.WhitespaceSplit():
            return [Split(CharRun(unicode.ranges("space")), "Removed")]
