import pickle
import random
import subprocess
import sys

import pytest
import tokenizers
from tokenizers import normalizers, pre_tokenizers

from tokmill.engine import oniguruma, unicode
from tokmill.engine.oniguruma import CharRun, Regex, char_run, charsets
from tokmill.errors import LoadError

MARK = "\ue000"
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
PUBLISHED = [
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+" + CONTRACTIONS + "?",
    r"[\p{Han}]+|[\p{Lu}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lo}\p{M}&&[^\p{Han}]]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+| ?[\p{P}\p{S}]+[\r\n]*""",
    r"<\|startoftext\|>|<\|endoftext\|>|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    r"(?=(\d{3})+(?!\d))",
    r"(?<!\n)\n(?!\n)",
]
RUNS = [
    " {2,}",
    r"\s+",
    r"\p{N}{1,3}",
    r"[\r\n]",
    r"\s+$",
    r"\A +",
    r" +\z",
    "[一-龥぀-ゟ゠-ヿ]+",
    r"\s?[A-Za-zµÀ-Ö𐐀-𐑏]+",
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"(\d{2})",
]
QUIRKS = r"""\d{1,3}+ a{2}? a{2}?b a{2,2}? a{3,1}a a{,2} a{,} a{ ^ $ \Z (?m:.) \h+ \x{4e2d} \u00e9 \x41 \012
[a-z&&[^b]] [a&&] [--/] [a||b] []a] [^]a] [a-c-e] \w [\w] \W [\W] \b \B \R \N \O \pL \p{^L} \P{^L} |a a*?
a(?i)b|c (?i)i (?i)k (?i)[^a] (?i)\p{Lu} (?i)[^\p{Lu}] (?i)a(?-i)b (?#\))a (.)\1+ (?<x>\w)\k<x> (a)|\1b
(?<=a+)b (?<=^|\s)a [[:punct:]] [[:^alpha:]] \p{Punct} [\b] [\A\R] \Qa\E a+?+ (?>a|ab)c [^\s\S]|a""".split()
ALPHABET = "aaabbcABsS'tiIİıkKKſß 　  \n\n\r\t\x85\x0c\x1c"
ALPHABET += "12345²½é\u0301中かカ.,-|&]{}$+_\u200d😀ʕ\U00010d4a\U000323b0"


def marked(text, spans):
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    return MARK.join(text[end:start] for end, start in zip([0, *ends], [*starts, len(text)], strict=True))


def assert_same_matches(pattern, texts, find=None):
    reference = tokenizers.Regex(pattern)
    find = find or Regex(pattern).spans
    for text in texts:
        spans = find(text)
        assert marked(text, spans) == normalizers.Replace(reference, MARK).normalize_str(text), (
            pattern,
            text,
        )
        pieces = pre_tokenizers.Split(reference, "removed", invert=True).pre_tokenize_str(text)
        assert [span for span in spans if span[0] < span[1]] == [span for _, span in pieces], (pattern, text)


def random_texts(rng, count):
    alphabets = [ALPHABET, "ab \n", "abAB1 ", rng.sample(ALPHABET, 4)]
    return ["".join(rng.choices(rng.choice(alphabets), k=rng.randrange(14))) for _ in range(count)]


def random_class(rng, depth=0):
    def member():
        if depth < 2 and rng.random() < 0.15:
            return random_class(rng, depth + 1)
        return rng.choice(
            [*"abS -^|.&é", "a-c", "A-Z", "&&", r"\n", r"\]", r"\w", r"\S", r"\d", r"\p{Ll}", "[:upper:]"]
        )

    return "[" + rng.choice(["", "", "^"]) + "".join(member() for _ in range(rng.randint(1, 3))) + "]"


def random_character(rng):
    if rng.random() < 0.2:
        return random_class(rng)
    return rng.choice([*"aaabbAsk .", r"\n", r"\s", r"\S", r"\w", r"\W", r"\d", r"\h", r"\p{L}", r"\P{Lu}"])


def random_pattern(rng, depth=0):
    def part():
        roll = rng.random()
        if roll < 0.12:
            return rng.choice(["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B", r"\R", "(?i)", "(?m)", r"\1"])
        if roll < 0.35 and depth < 2:
            opener = rng.choice(
                ["", "", "?:", "?:", "?>", "?=", "?!", "?<=", "?<!", "?i:", "?m:", "?x:", "?-i:"]
            )
            atom = f"({opener}{random_pattern(rng, depth + 1)})"
        else:
            atom = random_character(rng)
        counts = ["?", "*", "+", "+", "{2}", "{1}", "{1,2}", "{2,}", "{,2}", "{2,1}"]
        return atom + "".join(rng.choices(counts, k=rng.choice([0, 0, 0, 1, 1, 2])))

    options = rng.choice([1, 1, 2, 3])
    return "|".join(
        "".join(part() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 2, 3]))) for _ in range(options)
    )


def runs_in_both(pattern):
    try:
        Regex(pattern)
    except LoadError:
        return False
    try:
        tokenizers.Regex(pattern)
    except Exception:  # tokenizers has no narrower class
        return False
    return True


def scan(run, text):
    """The matches of a CharRun, read straight from its definition."""

    def end_of_body(start):
        stop = start
        while stop < len(text) and stop - start != run.most and charsets.contains(run.body, ord(text[stop])):
            stop += 1
        for end in range(stop, start + run.least - 1, -1):
            if end == len(text) or not (run.at_end or (run.at_line_end and text[end] != "\n")):
                return end
        return None

    spans, start = [], 0
    while start < len(text) and not (run.at_start and start):
        end = (charsets.contains(run.lead, ord(text[start])) and end_of_body(start + 1)) or end_of_body(start)
        if end:
            spans.append((start, end))
        start = end or start + 1
    return spans


@pytest.mark.parametrize("pattern", [*PUBLISHED, *RUNS, *QUIRKS, "(?x) a + # note\n [ ] b"])
def test_known_patterns_match_as_in_tokenizers(pattern):
    examples = ["It'S 1234567 o'ſ\r\n\n", "aaaab a{,} aC\bQaE pL", "aa b\n", ALPHABET]
    assert_same_matches(pattern, examples + random_texts(random.Random(pattern), 60))


def test_generated_patterns_match_as_in_tokenizers():
    rng = random.Random(0)
    patterns = list(filter(runs_in_both, (random_pattern(rng) for _ in range(1200))))
    assert len(patterns) > 500
    for pattern in patterns:
        assert_same_matches(pattern, random_texts(rng, 10))


def test_every_cased_character_ignores_case_as_in_tokenizers():
    folds = unicode.mapping("case_fold")
    cased = "".join(sorted({*map(chr, folds), *"".join(folds.values())}))
    for character in cased:
        pattern = f"(?i)[^{character}]+" if len(charsets.case_fold(character)) > 1 else f"(?i){character}"
        if len(charsets.case_fold(character)) > 1 or ord(character) % 8 == 0:
            assert_same_matches(pattern, [cased])


def test_property_synonyms_match_as_in_tokenizers():
    text = "".join(map(chr, [*range(1, 0x400), *range(0x400, 0xD800, 61)]))
    for name in [*charsets._tables_by_name(), "Any", "Upper-case Letter"]:
        assert_same_matches(rf"\p{{{name}}}+", [text])


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        (r"\Ga", r"\G"),
        (r"a\Kb", r"\K"),
        (r"\X", r"\X"),
        (r"(a)\g<1>", r"\g"),
        ("(?~ab)", "(?~"),
        ("(a)(?(1)b)", "(?("),
        ("(?s:.)", "(?s"),
        (r"\p{Klingon}", "Klingon"),
        (r"\xc3\xa9", "raw byte"),
        (r"\x{110000}", "not one code point"),
        ("(?i)ss", "'ß' with 'ss'"),
        ("(?i)[ß]", "'ß' with 'ss'"),
        ("(a*)*", "may be empty"),
        (r"\1(a)", "backreference"),
        ("(?<=a++)b", "lookbehind"),
        (r"(?<!\ba?)", "lookbehind"),
        ("(a", "unfinished"),
        ("[a", "unfinished"),
        ("a\\", "unfinished"),
        ("a)", "unmatched"),
        ("*a", "nothing to repeat"),
        ("[z-a]", "range"),
        ("a{100001}", "count"),
        ("((a{999}){999}){999}", "multiply"),
        pytest.param("(" * 5000, "nesting", id="deep groups"),
        pytest.param("[" * 5000, "nesting", id="deep classes"),
        pytest.param("a" + "{1,2}" * 5000, "nesting", id="deep counts"),
    ],
)
def test_refusals_name_the_construct(pattern, named):
    with pytest.raises(LoadError) as refusal:
        Regex(pattern)
    assert named in str(refusal.value).replace(repr(pattern), "")


@pytest.mark.parametrize("pattern", ["(a|aa)+b|c", "(a|aa)+b|"])
@pytest.mark.parametrize("text", ["a" * 200, ("a" * 18 + "c") * 5000], ids=["one slow match", "many"])
def test_backtracking_ends_in_an_error_that_names_the_pattern(monkeypatch, pattern, text):
    monkeypatch.setattr(oniguruma, "BASE_SECONDS", 0.1)
    monkeypatch.setattr(oniguruma, "SECONDS_PER_CHARACTER", 0)
    with pytest.raises(TimeoutError, match=r"\(a\|aa\)\+b"):
        Regex(pattern).spans(text)


def test_a_used_regex_pickles_small():
    regex = Regex(r"\p{L}+")
    assert regex.spans("ab c") == [(0, 2), (3, 4)]
    pickled = pickle.dumps(regex)
    assert len(pickled) < 200
    assert pickle.loads(pickled).spans("ab c") == [(0, 2), (3, 4)]


def test_char_run_fields():
    assert char_run(r"\A ?[a-c]{2,5}$") == CharRun(((32, 32),), ((97, 99),), 2, 5, True, False, True)
    assert char_run(r" +\z") == CharRun((), ((32, 32),), 1, None, False, True, False)


@pytest.mark.parametrize(
    "pattern", ["", "ab", "a*", "a?", "a+?", "a++", "a??b", "a{2}?", "^a", r"a\Z", "a|b+", "$"]
)
def test_other_patterns_are_no_char_run(pattern):
    assert char_run(pattern) is None


def test_char_runs_match_as_in_tokenizers():
    rng = random.Random(0)
    generated = (
        rng.choice(["", "", r"\A"])
        + rng.choice(["", random_character(rng) + "?"])
        + random_character(rng)
        + rng.choice(["", "+", "{2}", "{1,3}", "{2,}"])
        + rng.choice(["", "", "$", r"\z"])
        for _ in range(400)
    )
    for pattern in [*RUNS, *filter(runs_in_both, generated)]:
        run = char_run(pattern)
        assert_same_matches(pattern, random_texts(rng, 15), lambda text, run=run: scan(run, text))


def test_regex_is_imported_on_first_match_only():
    program = (
        "import sys; from tokmill.engine.oniguruma import Regex, char_run;"
        "char_run(' +'); regex = Regex('a|b'); assert 'regex' not in sys.modules;"
        "regex.spans('a'); assert 'regex' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
