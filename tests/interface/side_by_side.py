"""Each tokenizer beside transformers' own, loaded once per session."""

from functools import cache

import numpy as np
import transformers

import tokmill

T5, ROBERTA, BERT = "google-t5/t5-small", "FacebookAI/roberta-base", "google-bert/bert-base-uncased"
GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
FAST = ["t5", "mt5", "codet5", "generic", T5, ROBERTA, BERT, "FacebookAI/xlm-roberta-base", GPT2, SMOL]
MODELS = ["byt5", *FAST]


@cache
def load(path):
    """tokmill's and transformers'. They are shared, so a test that changes one copies it first."""
    return tokmill.AutoTokenizer.from_pretrained(path), transformers.AutoTokenizer.from_pretrained(path)


def plain(value):
    """A form that compares across the two libraries."""
    if hasattr(value, "keys"):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) or hasattr(value, "detach"):
        return str(value.dtype), value.tolist()
    if hasattr(value, "single_word"):
        return [getattr(value, name) for name in tokmill.AddedToken.__struct_fields__]
    return list(map(plain, value)) if isinstance(value, list) else value
