"""Everything that decides which ids a text gets, and which text ids get."""

from msgspec import Struct
from msgspec.structs import force_setattr

from tokmill.spec.decoders import Decoder
from tokmill.spec.models import Model
from tokmill.spec.normalizers import Normalizer
from tokmill.spec.post_processors import PostProcessor
from tokmill.spec.pre_tokenizers import PreTokenizer


class AddedToken(Struct, frozen=True, dict=True):
    """A token that is found in the text before the model sees it.

    `normalized` says whether it is looked for after normalization. By default only plain tokens are.
    """

    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False

    def __post_init__(self) -> None:
        if self.normalized is None:
            force_setattr(self, "normalized", not self.special)
            vars(self)["has_default_normalized"] = True

    def made_special(self) -> "AddedToken":
        normalized = None if vars(self).get("has_default_normalized") else self.normalized
        return AddedToken(self.content, self.single_word, self.lstrip, self.rstrip, normalized, special=True)

    def __str__(self) -> str:
        return self.content


class Pipeline(Struct, frozen=True):
    """A tokenizer.json, with each "Sequence" flattened into a tuple."""

    model: Model
    # By final id, in rising order.
    added_tokens: dict[int, AddedToken] = {}
    normalizers: tuple[Normalizer, ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    post_processors: tuple[PostProcessor, ...] = ()
    # With None, tokens are joined by spaces.
    decoders: tuple[Decoder, ...] | None = None
