"""Composes tokenizers from random components, and trains them on a little text."""

import json
import random

from awkward_text import awkward_texts
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

import tokmill
from tokmill.engine.matchers.scanners import DEEPSEEK, GPT2
from tokmill.formats.tokenizer_json import parse

_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_CASED = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+END|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*END|"
)
SCANNED = {
    "gpt2": GPT2,
    "llama3": _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES,
    "qwen2": _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES,
    "qwen3.5": _CONTRACTION
    + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|"
    + _SPACES,
    "gpt4o": _CASED.replace("END", _CONTRACTION + "?") + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES,
    "tekken": _CASED.replace("END", "") + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES,
    "deepseek": DEEPSEEK,
}
RUNS = [
    r"\p{N}{1,3}",
    r"\s+",
    r" {2,}",
    r"\s?[A-Za-z]+",
    r"\s+$",
    r"[\r\n]",
    r"[一-龥぀-ゟ゠-ヿ]+",
    r" ?[^\s.,]+",
    r"\A +",
    r" +\z",
]
OTHER_REGEXES = [r"\w+|\W", r"(?<=a)b|,", r"e*", r"[aeiou][^aeiou]"]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
ADDED = ["<s>", "[X]", "[X]Y", "tok", "Hello", "é", "  ", "a of", "中文", "\n"]


def _pattern(rng, regexes):
    return rng.choice([" ", "a", "'", "ab", "  ", "中"]) if rng.random() < 0.3 else Regex(rng.choice(regexes))


def random_normalizer(rng):
    return rng.choice(
        [
            lambda: normalizers.BertNormalizer(*(rng.random() < 0.6 for _ in range(4))),
            lambda: normalizers.Strip(rng.random() < 0.7, rng.random() < 0.7),
            lambda: normalizers.Replace(
                _pattern(rng, [*RUNS, *OTHER_REGEXES[:2]]), rng.choice(["", " ", "▁", "xy"])
            ),
            lambda: normalizers.Replace(" ", "▁"),
            lambda: normalizers.Prepend(rng.choice(["▁", " ", "ab"])),
            *[normalizers.NFC, normalizers.NFD, normalizers.NFKC, normalizers.NFKD],
            *[normalizers.Lowercase, normalizers.StripAccents, normalizers.Nmt, normalizers.ByteLevel],
        ]
    )()


def _metaspace(rng):
    return pre_tokenizers.Metaspace(
        rng.choice("▁▁_"), rng.choice(["always", "first", "never"]), rng.random() < 0.5
    )


def _byte_level(rng):
    return pre_tokenizers.ByteLevel(add_prefix_space=rng.random() < 0.3, use_regex=rng.random() < 0.6)


def _pre_tokenizer(rng):
    return rng.choice(
        [
            lambda: _metaspace(rng),
            lambda: _byte_level(rng),
            lambda: pre_tokenizers.Split(Regex(rng.choice(list(SCANNED.values()))), "isolated"),
            lambda: pre_tokenizers.Split(_pattern(rng, RUNS), "isolated"),
            lambda: pre_tokenizers.Split(
                _pattern(rng, [*RUNS, *OTHER_REGEXES, *SCANNED.values()]),
                rng.choice(BEHAVIORS),
                rng.random() < 0.3,
            ),
            lambda: pre_tokenizers.CharDelimiterSplit(rng.choice(" e")),
            lambda: pre_tokenizers.Digits(rng.random() < 0.5),
            lambda: pre_tokenizers.Punctuation(rng.choice(BEHAVIORS)),
            lambda: pre_tokenizers.FixedLength(rng.choice([1, 3, 5])),
            *[pre_tokenizers.BertPreTokenizer, pre_tokenizers.UnicodeScripts],
            *[pre_tokenizers.Whitespace, pre_tokenizers.WhitespaceSplit],
        ]
    )()


def random_pre_tokenizers(rng):
    """Often in the shapes that published tokenizers have, since those take the engine's shortcuts."""
    steps = [_pre_tokenizer(rng) for _ in range(rng.choice([0, 0, 1, 1, 1, 2, 3]))]
    ending = rng.random()
    return (
        [*steps, _byte_level(rng)] if ending < 0.35 else [*steps, _metaspace(rng)] if ending < 0.6 else steps
    )


def _train(rng, tokenizer, kind, corpus):
    """Returns the trained model as JSON, with options that no trainer sets."""
    options = {"vocab_size": rng.choice([300, 600]), "special_tokens": ["<unk>"], "show_progress": False}
    if kind == "Unigram":
        # Pieces of a BPE vocabulary, since training a real one is slow.
        pieces = _train(rng, tokenizer, "plain BPE", corpus)["vocab"]
        grid = rng.choice([2, 1 << 20, 10**7 / 3])
        vocab = [
            [piece, -round(rng.uniform(2, 9) * grid) / grid] for piece in sorted(pieces) if rng.random() < 0.9
        ]
        vocab = [["<unk>", 0.0], *[entry for entry in vocab if entry[0] != "<unk>"]]
        vocab += [[token, 0.0] for token in _byte_tokens(rng)]
        return {"type": "Unigram", "vocab": vocab, "unk_id": 0, "byte_fallback": rng.random() < 0.5}
    if kind == "WordLevel":
        tokenizer.model, trainer = models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**options)
    elif kind == "WordPiece":
        tokenizer.model = models.WordPiece(unk_token="<unk>", max_input_chars_per_word=rng.choice([6, 100]))
        trainer = trainers.WordPieceTrainer(continuing_subword_prefix=rng.choice(["##", "", "▁"]), **options)
    else:
        for affix, text in ("continuing_subword_prefix", "##"), ("end_of_word_suffix", "</w>"):
            if kind == "BPE" and rng.random() < 0.12:
                options[affix] = text
        alphabet = pre_tokenizers.ByteLevel.alphabet() if rng.random() < 0.6 else []
        tokenizer.model, trainer = models.BPE(), trainers.BpeTrainer(initial_alphabet=alphabet, **options)
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    if kind == "BPE":
        model |= {name: rng.random() < 0.4 for name in ("fuse_unk", "byte_fallback", "ignore_merges")}
        model["unk_token"] = rng.choice(["<unk>", "<unk>", None])
        for token in _byte_tokens(rng):
            model["vocab"][token] = len(model["vocab"])
        if rng.random() < 0.2:
            rng.shuffle(model["merges"])
    return model


def _byte_tokens(rng):
    return [f"<0x{byte:02X}>" for byte in range(rng.choice([0, 200, 256, 256]))]


def _post_processor(rng):
    ends = ("<unk>", 1), ("<unk>", 2)
    template = processors.TemplateProcessing("<s> $A:1 </s>", "<s> $B:1 </s>:2 $A", [("<s>", 3), ("</s>", 4)])
    trimmer = processors.ByteLevel(trim_offsets=True, add_prefix_space=rng.random() < 0.5)
    roberta = processors.RobertaProcessing(*ends, rng.random() < 0.5, rng.random() < 0.5)
    return rng.choice(
        [
            trimmer,
            roberta,
            template,
            processors.BertProcessing(*ends),
            processors.Sequence([trimmer, template]),
        ]
    )


def random_tokenizers(seed):
    """The same random tokenizer from tokenizers and from tokmill, and its JSON."""
    rng = random.Random(seed)
    draft = Tokenizer(models.BPE())
    draft.normalizer = normalizers.Sequence(
        [random_normalizer(rng) for _ in range(rng.choice([0, 0, 1, 1, 2, 3]))]
    )
    draft.pre_tokenizer = pre_tokenizers.Sequence(random_pre_tokenizers(rng))
    draft.post_processor = _post_processor(rng)
    kind = rng.choice(["BPE", "BPE", "BPE", "Unigram", "Unigram", "WordPiece", "WordLevel"])
    model = _train(rng, draft, kind, ["the a of", *awkward_texts(seed, 60)])
    reference = Tokenizer.from_str(
        json.dumps(json.loads(draft.to_str()) | {"model": model, "added_tokens": []})
    )
    if kind == "Unigram":
        # Its JSON reader would round the scores.
        reference.model = models.Unigram(list(map(tuple, model["vocab"])), 0, model["byte_fallback"])
    spellings = set()
    for content in rng.sample(ADDED, rng.choice([0, 0, 1, 4])):
        flags = {name: rng.random() < 0.3 for name in ("single_word", "lstrip", "rstrip", "normalized")}
        spelling = draft.normalizer.normalize_str(content) if flags["normalized"] else content
        # tokenizers has no defined answer for empty or equal spellings, or for whitespace that strips.
        if spelling and spelling not in spellings and not (flags["lstrip"] and spelling.isspace()):
            spellings.add(spelling)
            reference.add_tokens([AddedToken(content, **flags)])
    document = json.loads(reference.to_str()) | {"model": model}
    return reference, tokmill.Tokenizer(parse(json.dumps(document).encode())), document
