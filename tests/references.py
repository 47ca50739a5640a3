"""A published tokenizer's right answer: transformers', or the reference for a documented difference."""

import json
from functools import cached_property

import sentencepiece
import tokenizers
import transformers
from sentencepiece import sentencepiece_model_pb2

PUBLISHED = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "facebook/bart-large-cnn",
    "sentence-transformers/all-mpnet-base-v2",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def charsmap_normalizer(charsmap):
    """sentencepiece's normalizer with these rules, and no handling of spaces."""
    proto = sentencepiece_model_pb2.ModelProto()
    spec = proto.normalizer_spec
    spec.precompiled_charsmap = charsmap
    spec.add_dummy_prefix = spec.escape_whitespaces = spec.remove_extra_whitespaces = False
    return sentencepiece.SentencePieceNormalizer(model_proto=proto.SerializeToString())


class References:
    def __init__(self, name, mine):
        self.name, self.mine = name, mine
        self.transformers = transformers.AutoTokenizer.from_pretrained(name)
        self.added = self.transformers.added_tokens_decoder

    def explain(self, text, ids):
        """Names the documented difference by which `ids` are right although transformers gives others."""
        if self.mine.pipeline.model.__class__.__name__ == "Unigram":
            if ids == self.by_sentencepiece_rules(text, hide_controls=False):
                return "the longest normalization rule, as in sentencepiece"
            if ids == self.by_sentencepiece_rules(text, hide_controls=True):
                return "text never becomes a control or byte piece"
        elif ids == self.file.encode(text).ids:
            return "tokenizer.json runs as written, as in tokenizers"
        return None

    @cached_property
    def file(self):
        return tokenizers.Tokenizer.from_file(transformers.utils.cached_file(self.name, "tokenizer.json"))

    @cached_property
    def normalizer(self):
        return charsmap_normalizer(self.mine.pipeline.normalizers[0].precompiled_charsmap)

    @cached_property
    def models(self):
        return {hide_controls: self.model(hide_controls) for hide_controls in (False, True)}

    def model(self, hide_controls):
        """transformers' own Unigram, optionally with its control and byte pieces spelled unreachably."""
        model = json.loads(self.transformers.backend_tokenizer.to_str())["model"]
        vocab = [
            (f"{piece} " if hide_controls and piece[0] == "<" and score == 0 else piece, score)
            for piece, score in model["vocab"]
        ]
        return tokenizers.models.Unigram(vocab, model["unk_id"])

    def by_sentencepiece_rules(self, text, hide_controls):
        """transformers' steps, but with sentencepiece's normalizer."""
        backend = self.transformers.backend_tokenizer
        encoding = backend.encode(text, add_special_tokens=False)
        added = self.added
        ids, done = [], 0
        found = zip(encoding.ids, encoding.offsets, strict=True)
        literal = [
            (id, span)
            for id, span in found
            if id in added and text[span[0] : span[1]].strip() == added[id].content
        ]
        for id, (start, end) in [*literal, (None, (len(text), len(text)))]:
            for word, _ in backend.pre_tokenizer.pre_tokenize_str(
                self.normalizer.normalize(text[done:start])
            ):
                ids += [token.id for token in self.models[hide_controls].tokenize(word)]
            ids, done = ids + [id] * (id is not None), end
        *before, last = self.transformers.encode("")
        return [*before, *ids, last]
