"""Matchers find the places that a Split divides at or a Replace rewrites."""

from tokmill.engine.matchers.basic import CharRun, Literal, Matcher, RegexMatcher
from tokmill.spec.component import Pattern


def matcher_for(pattern: Pattern) -> Matcher:
    """Compiled code where there is some for this pattern, else the regex library."""
    if pattern.regex is None:
        return Literal(pattern.string or "")
    from tokmill.engine.matchers.scanners import scanner_for

    if scanner := scanner_for(pattern.regex):
        return scanner
    from tokmill.engine import oniguruma

    if run := oniguruma.char_run(pattern.regex):
        return CharRun(**run._asdict())
    return RegexMatcher(oniguruma.Regex(pattern.regex))
