import random
from itertools import pairwise

import pytest

import tokmill
from tokmill.chunking import Chunk, chunk

MODELS = [
    "byt5",
    "google-t5/t5-small",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
WORDS = ["the", "mill", "grinds", "slowly", "and", "tokenization", "of", "unbelievable", "text", "is", "1984"]
ODDITIES = [
    "世界你好。",
    "e\u0301\u0323",
    "👩\u200d👩\u200d👧",
    "ﷺ",
    "\x00\x01",
    "</s>",
    "x" * 130,
    "-" * 40,
    "«Так!»",
]
GAPS = [" "] * 12 + ["", "", ". ", "? ", ", ", "\n", "\n\n", "\r\n\r\n", "\t", "\u3000", " " * 70]


@pytest.fixture(scope="module", params=MODELS)
def tokenizer(request):
    return tokmill.AutoTokenizer.from_pretrained(request.param)


def messy_text(rng):
    parts = WORDS * 3 + ODDITIES
    return rng.choice(GAPS) + "".join(rng.choice(parts) + rng.choice(GAPS) for _ in range(rng.randrange(90)))


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(2, 9))).capitalize() + rng.choice([".", "!", '?"'])


def length(tokenizer, text, **options):
    return len(tokenizer.encode(text, **options))


def assert_guarantees(tokenizer, text, max_tokens, overlap):
    chunks = tokenizer.chunk(text, max_tokens, overlap)
    covered = 0
    for piece in chunks:
        assert piece.text == text[piece.start : piece.end] == piece.text.strip() != ""
        assert length(tokenizer, piece.text) <= max_tokens
        assert not text[covered : piece.start].strip()
        covered = piece.end
    assert not text[covered:].strip()
    for first, second in pairwise(chunks):
        assert first.start < second.start and first.end < second.end
        assert length(tokenizer, text[first.start : second.end]) > max_tokens
        assert length(tokenizer, text[second.start : first.end], add_special_tokens=False) <= overlap
        assert overlap or first.end <= second.start
    return chunks


def test_guarantees_hold_on_messy_text(tokenizer):
    rng = random.Random(0)
    for _ in range(120):
        text = messy_text(rng)
        least = max((length(tokenizer, character) for character in set(text)), default=0)
        max_tokens = max(least, 3) + rng.choice([0, 1, 5, 20, 60])
        room = max_tokens - tokenizer.num_special_tokens_to_add()
        assert_guarantees(tokenizer, text, max_tokens, rng.choice([0, rng.randrange(room)]))


@pytest.mark.parametrize("kind", ["paragraphs", "crlf paragraphs", "sentences", "lines", "words"])
def test_cuts_fall_between_the_largest_units_that_fit(tokenizer, kind):
    rng = random.Random(kind)

    def paragraph():
        return rng.choice(" \n").join(sentence(rng) for _ in range(rng.randint(1, 4)))

    make_unit, separator = {
        "paragraphs": (paragraph, "\n\n"),
        "crlf paragraphs": (paragraph, " \r\n\r\n"),
        "sentences": (lambda: sentence(rng).replace(" ", "\n", 1), " "),
        "lines": (lambda: sentence(rng).strip('.!?"'), "\n"),
        "words": (lambda: rng.choice(WORDS), " "),
    }[kind]
    units = [make_unit() for _ in range(60)]
    ends = {len(separator.join(units[: count + 1])) for count in range(len(units))}
    max_tokens = max(length(tokenizer, unit) for unit in units)
    chunks = assert_guarantees(tokenizer, separator.join(units), max_tokens, 0)
    assert len(chunks) > 5
    assert {piece.end for piece in chunks} <= ends


def test_overlap_repeats_as_many_whole_words_as_fit(tokenizer):
    text = " ".join(random.Random(0).choices(["a", "of", "the", "and"], k=400))
    for first, second in pairwise(assert_guarantees(tokenizer, text, 40, 10)):
        assert text[second.start - 1] == " "
        assert length(tokenizer, text[second.start : first.end], add_special_tokens=False) >= 7


def test_sentence_ends_without_spaces_and_accents():
    byt5 = tokmill.AutoTokenizer.from_pretrained("byt5")
    assert [piece.text for piece in byt5.chunk("你好。世界很大！好", 19)] == ["你好。", "世界很大！好"]
    assert [piece.text for piece in byt5.chunk("abe\u0301c", 5)] == ["ab", "e\u0301c"]


def test_short_and_blank_texts(tokenizer):
    assert tokenizer.chunk(" one line\n", 50) == [Chunk("one line", 1, 9)]
    assert tokenizer.chunk("", 50) == tokenizer.chunk(" \n\u3000", 50) == []


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("ab 😀", 4), ValueError, "'😀' at position 3"),
        (("a", 1), ValueError, "special tokens"),
        (("a", 5, 4), ValueError, "overlap"),
        (("a", 5, -1), ValueError, "overlap"),
        (("a " * 500 + "\ud800", 5), ValueError, "1000"),
        ((["a"], 5), TypeError, "one str"),
        (("a", 5.0), TypeError, "count tokens"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        tokmill.AutoTokenizer.from_pretrained("byt5").chunk(*arguments)


class Metered:
    """Counts the characters that the chunker has encoded, which unlike time is the same on every run."""

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.num_special_tokens_to_add = tokenizer.num_special_tokens_to_add
        self.characters = 0

    def __call__(self, text, **options):
        self.characters += len(text)
        return self.tokenizer(text, **options)

    def count(self, text, **options):
        self.characters += len(text)
        return self.tokenizer.count(text, **options)


@pytest.mark.parametrize(
    "unit", ["word ", "x", "中", "a.\n\n", "a" + " " * 3000, "\x01.\n\n", "\u0301", "\x01 "], ids=range(8)
)
def test_work_is_linear(tokenizer, unit):
    text = "start " + unit * (30_000 // len(unit)) + " and the end" * 50
    metered = Metered(tokenizer)
    assert chunk(metered, text, 64, overlap=8)[-1].end == len(text)
    assert metered.characters < 25 * len(text)
