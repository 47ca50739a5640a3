"""The public class. It holds the settings, and delegates the work."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from msgspec.structs import replace

from tokmill import bulk, formats
from tokmill.calls import Text
from tokmill.engine.engine import Engine
from tokmill.errors import LoadError
from tokmill.formats.templates import layouts
from tokmill.lookups import mask_of, plain_ids
from tokmill.options import Options, padding_for, refuse_unknown, tensor_kind
from tokmill.padding import pad
from tokmill.result import BatchEncoding
from tokmill.samples import gather
from tokmill.spec.models import BPE, Bytes, Unigram
from tokmill.state import FORCED_CLEAN_UP, State

if TYPE_CHECKING:
    from tokmill.backend_shim import Backend
    from tokmill.chunking import Chunk
    from tokmill.engine.decoding.stream import Stream

Conversation = Sequence[Mapping[str, Any]]
# transformers takes these keywords of `decode`, and its fast tokenizers ignore them.
IGNORED_BY_DECODE = ("spaces_between_special_tokens", "use_source_tokenizer")
# And these of `tokenize`.
IGNORED_BY_TOKENIZE = {"padding": False, "truncation": False}


class Tokenizer(State):
    """Turns text into a model's ids and back, with the interface of transformers' tokenizers.

    One object serves any number of threads, and survives forking and pickling.
    """

    is_fast = True

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **options: Any) -> Self:
        """Loads a folder, a tokenizer file, a model on the Hub, or the built-in "byt5".

        The options are the Hub's (`revision`, `subfolder`, `token`, `cache_dir`, `local_files_only`) and any
        key of tokenizer_config.json. Raises `LoadError`.
        """
        tokenizer = cls(*formats.load(pretrained_model_name_or_path, **options))
        try:
            tokenizer._plan({})
        except LoadError as error:
            raise LoadError(f"{tokenizer.settings.source or tokenizer.name_or_path}: {error}") from None
        return tokenizer

    def encode_plus(
        self, text: Text, text_pair: Text | None = None, *ordered: Any, **options: Unpack[Options]
    ) -> BatchEncoding:
        return self(text, text_pair, None, None, *ordered, **options)

    def batch_encode_plus(
        self, batch_text_or_text_pairs: Text, *ordered: Any, **options: Unpack[Options]
    ) -> BatchEncoding:
        return self(batch_text_or_text_pairs, None, None, None, *ordered, **options)

    def tokenize(
        self, text: Text, pair: Text | None = None, add_special_tokens: bool = False, **options: Any
    ) -> list[str]:
        plan = self._plan(options | IGNORED_BY_TOKENIZE | {"add_special_tokens": add_special_tokens})
        rows = plan.rows(gather(text, pair, plan.choices.split_into_words), self._seed(), aligned=True)
        return rows.tokens(0, None) if rows.count else []

    def encode_flat(
        self,
        texts: Iterable[str | bytes],
        add_special_tokens: bool = True,
        dtype: Any = "int32",
        *,
        split_special_tokens: bool | None = None,
    ) -> bulk.FlatIds:
        """The ids of all texts in one array. `texts` may also be an Arrow array of strings."""
        plan = self._plan(
            {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
        )
        return bulk.encode_flat(plan, texts, dtype, self._seed())

    @overload
    def count(  # type: ignore[overload-overlap]
        self, texts: str, add_special_tokens: bool = ..., *, split_special_tokens: bool | None = ...
    ) -> int: ...
    @overload
    def count(
        self,
        texts: Iterable[str | bytes],
        add_special_tokens: bool = ...,
        *,
        split_special_tokens: bool | None = ...,
    ) -> list[int]: ...
    def count(
        self, texts: Any, add_special_tokens: bool = True, *, split_special_tokens: bool | None = None
    ) -> Any:
        """How many ids a text has, or each of several."""
        plan = self._plan(
            {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
        )
        if isinstance(texts, str):
            return plan.encoder.count(texts, plan.single, self._seed())
        return bulk.encode_all(plan, texts, 0, self._seed()).counts()

    def pad(
        self,
        encoded_inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pads encoded rows, given as a mapping of columns or as a list of mappings."""
        chosen = padding_for(padding, max_length, pad_to_multiple_of, padding_side, self)
        names = self.model_input_names
        wants_mask = "attention_mask" in names if return_attention_mask is None else return_attention_mask
        return pad(encoded_inputs, chosen, names[0], wants_mask, tensor_kind(return_tensors))

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        plan = self._plan({})
        return (plan.pair if pair else plan.single).special_count

    @property
    def max_len_single_sentence(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add()

    @property
    def max_len_sentences_pair(self) -> int:
        return self.model_max_length - self.num_special_tokens_to_add(pair=True)

    def get_special_tokens_mask(
        self, token_ids_0: Any, token_ids_1: Any = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        """1 for each special id or, for ids that have none yet, for each one that the template would add."""
        if not already_has_special_tokens:
            plan, texts = self._plan({}), [token_ids_0] if token_ids_1 is None else [token_ids_0, token_ids_1]
            return (plan.single if token_ids_1 is None else plan.pair).special_mask(texts)
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence; drop token_ids_1")
        return mask_of(token_ids_0, frozenset(self.all_special_ids))

    def build_inputs_with_special_tokens(self, token_ids_0: Any, token_ids_1: Any = None) -> list[int]:
        """Puts the ids of a text or a pair into the template."""
        texts = {"A": token_ids_0, "B": token_ids_1}
        layout = layouts(self.pipeline.post_processors)[token_ids_1 is not None]
        ids: list[int] = []
        for part in layout:
            if isinstance(part, str):
                text = plain_ids(texts[part])
                # ByT5 does not double a final </s>.
                ids += (
                    text[:-1] if isinstance(self.pipeline.model, Bytes) and text[-1:] == layout[-1:] else text
                )
            else:
                ids.append(part)
        return ids

    @overload
    def decode(
        self,
        token_ids: int | Sequence[int],
        skip_special_tokens: bool = ...,
        clean_up_tokenization_spaces: bool | None = ...,
        **ignored: Any,
    ) -> str: ...
    @overload
    def decode(
        self,
        token_ids: Sequence[Sequence[int]],
        skip_special_tokens: bool = ...,
        clean_up_tokenization_spaces: bool | None = ...,
        **ignored: Any,
    ) -> list[str]: ...
    @overload
    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = ...,
        clean_up_tokenization_spaces: bool | None = ...,
        **ignored: Any,
    ) -> Any: ...
    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> Any:
        """The text of a list, array or tensor of ids, or a list of texts for rows of them."""
        if ignored:
            refuse_unknown(ignored, IGNORED_BY_DECODE)
        ids, is_rows = _as_ids(token_ids)
        decoder, clean_up = self._decoder(), self._cleans_up(clean_up_tokenization_spaces)
        return (decoder.decode_rows if is_rows else decoder.decode)(ids, skip_special_tokens, clean_up)

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **ignored: Any,
    ) -> list[str]:
        sequences = sequences if hasattr(sequences, "__len__") else list(sequences)
        texts = self.decode(sequences, skip_special_tokens, clean_up_tokenization_spaces, **ignored)
        if len(sequences) == 0:
            return []
        return [texts] if isinstance(texts, str) else texts

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        return self._engine.decoder.decode_tokens(tokens)

    def clean_up_tokenization(self, text: str) -> str:
        """Removes the spaces before punctuation and English contractions."""
        from tokmill.engine.decoding.edits import CLEAN_UP

        for old, new in CLEAN_UP:
            text = text.replace(old, new)
        return text

    def token_bytes(self, token_id: int) -> bytes:
        """The bytes that an id adds in the middle of a text."""
        return self._engine.decoder.token_bytes(operator.index(token_id))

    def stream(
        self,
        prompt_ids: Any = (),
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
    ) -> "Stream":
        """Decodes id by id: `step(id)` returns the text that has become final, and `finish()` the rest."""
        ids, is_rows = _as_ids(prompt_ids)
        if is_rows and len(ids) != 1:
            raise ValueError("a stream decodes one sequence; make one for each row")
        clean_up = self._cleans_up(clean_up_tokenization_spaces)
        return self._decoder().stream(ids[0] if is_rows else ids, skip_special_tokens, clean_up)

    def _cleans_up(self, wanted: bool | None) -> bool:
        """As in transformers, BPE is spared: its spaces are the text's own."""
        if not (self.clean_up_tokenization_spaces if wanted is None else wanted):
            return False
        return not isinstance(self._engine.pipeline.model, BPE) or bool(getattr(self, FORCED_CLEAN_UP))

    def chunk(self, text: str, max_tokens: int, overlap: int = 0) -> "list[Chunk]":
        """Slices of the text that each fit `max_tokens`, cut at the most natural places."""
        from tokmill.chunking import chunk

        return chunk(self, text, max_tokens, overlap)

    @overload
    def apply_chat_template(
        self, conversation: Conversation, *arguments: Any, tokenize: Literal[False], **options: Any
    ) -> str: ...
    @overload
    def apply_chat_template(
        self, conversation: Sequence[Conversation], *arguments: Any, tokenize: Literal[False], **options: Any
    ) -> list[str]: ...
    @overload
    def apply_chat_template(
        self,
        conversation: Any,
        *arguments: Any,
        tokenize: Literal[True] = ...,
        return_dict: Literal[True] = ...,
        **options: Any,
    ) -> BatchEncoding: ...
    @overload
    def apply_chat_template(self, conversation: Any, *arguments: Any, **options: Any) -> Any: ...
    def apply_chat_template(self, conversation: Any, *arguments: Any, **options: Any) -> Any:
        """Renders and encodes a conversation, with the options of transformers' method."""
        from tokmill.chat import apply_chat_template

        return apply_chat_template(self, conversation, *arguments, **options)

    def encode_message_with_chat_template(
        self, message: Any, conversation_history: Sequence[Any] | None = None, **options: Any
    ) -> list[int]:
        """The ids that one more message adds to a conversation."""
        if "add_generation_prompt" in options:
            raise ValueError("a single message has no generation prompt; drop add_generation_prompt")
        history = list(conversation_history or ())
        ids = self.apply_chat_template([*history, message], return_dict=False, **options)
        before = self.apply_chat_template(history, return_dict=False, **options) if history else []
        shared = takewhile(bool, map(operator.eq, before, ids))
        return ids[sum(shared) :]

    def get_chat_template(self, chat_template: str | None = None, tools: Any = None) -> str:
        from tokmill.chat import get_chat_template

        return get_chat_template(self, chat_template, tools)

    def with_sampling(
        self, *, alpha: float | None = None, dropout: float | None = None, seed: int | None = None
    ) -> Self:
        """A copy that draws its segmentations: by `alpha` for Unigram, or by `dropout` for BPE.

        With a `seed`, the same calls in the same order give the same ids.
        """
        model = self.pipeline.model
        if isinstance(model, Unigram) and dropout is None and alpha is not None and 0 <= alpha < 1e6:
            model = replace(model, sampling_alpha=float(alpha))
        elif isinstance(model, BPE) and alpha is None and dropout is not None and 0 <= dropout <= 1:
            model = replace(model, dropout=float(dropout))
        else:
            raise ValueError(
                "sampling needs a Unigram model and alpha >= 0, or a BPE model and dropout from 0 to 1"
            )
        return self._with_engine(Engine(replace(self.pipeline, model=model)), seed)

    def train_new_from_iterator(
        self, text_iterator: Iterable[Any], vocab_size: int, *arguments: Any, **options: Any
    ) -> "Tokenizer":
        """A tokenizer with this one's pipeline and special tokens, and a new vocabulary."""
        from tokmill.training import train_like

        return train_like(self, text_iterator, vocab_size, *arguments, **options)

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        **options: Any,
    ) -> tuple[str, ...]:
        """Writes a folder that tokmill and transformers 4 and 5 load. Returns the paths of its files."""
        from tokmill.formats.saving import save

        if not push_to_hub:
            refuse_unknown(options, ("save_jinja_files", "token"))
        if filename_prefix:
            raise ValueError("files with a filename_prefix cannot be loaded again; save to another folder")
        if save_format not in (None, "hf"):
            raise ValueError(f'the only save_format is "hf", not {save_format!r}')
        options.pop("save_jinja_files", None)
        paths = save(self.pipeline, self.settings, save_directory)
        if push_to_hub:
            self.push_to_hub(
                options.pop("repo_id", os.path.basename(os.path.abspath(save_directory))), **options
            )
        return paths

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        from tokmill.formats.hub import push

        return push(self.pipeline, self.settings, repo_id, **options)

    def as_transformers(self) -> Any:
        """A view that is a `PreTrainedTokenizerBase`, for code that checks."""
        from tokmill.bridge import TransformersTokenizer

        return TransformersTokenizer(self)

    @property
    def backend_tokenizer(self) -> "Backend":
        from tokmill.backend_shim import Backend

        return Backend(self)

    _tokenizer = backend_tokenizer


# transformers' name for the class that loads any tokenizer.
AutoTokenizer = Tokenizer


def _as_ids(ids: Any) -> tuple[Any, bool]:
    """Ids in a form that the decoder reads in place, and whether they are rows."""
    if type(ids) is not list:
        if isinstance(ids, str):
            raise TypeError("expected ids, not text; convert_tokens_to_string joins tokens")
        if isinstance(ids, Mapping):
            return _as_ids(ids["input_ids"])
        if hasattr(ids, "detach"):
            ids = ids.detach().cpu().numpy()
        dimensions = getattr(ids, "ndim", 0 if isinstance(ids, int) else None)
        if dimensions is not None and getattr(ids, "dtype", None) != "O":
            return ([ids] if dimensions == 0 else ids), dimensions > 1
        ids = list(ids)
    if not ids or type(ids[0]) is int or not getattr(ids[0], "ndim", hasattr(ids[0], "__len__")):
        return ids, False
    return [row if type(row) is list else _as_ids(row)[0] for row in ids], True
