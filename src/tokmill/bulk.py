"""Encodes or counts a whole corpus without making a Python object for each token."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from tokmill.engine.encoded import Encoded
from tokmill.engine.encoder import PackedTexts
from tokmill.plan import Plan

if TYPE_CHECKING:
    from numpy.typing import NDArray

# An iterator is read so many texts at a time.
TEXTS_PER_READ = 4096


class FlatIds(NamedTuple):
    """Text i has the ids `ids[starts[i]:starts[i + 1]]`."""

    ids: "NDArray[Any]"
    starts: "NDArray[Any]"


def encode_flat(plan: Plan, texts: Any, dtype: Any, seed: int) -> FlatIds:
    import numpy as np

    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" or dtype.itemsize < 2 or not dtype.isnative:
        raise ValueError(f"dtype must be an integer type of 16, 32 or 64 bits, not {dtype}")
    if dtype.itemsize == 2:
        largest = max(plan.engine.vocabulary.id_bound - 1, plan.single.largest_id)
        if largest > np.iinfo(dtype).max:
            raise ValueError(
                f'this tokenizer has ids up to {largest}, too large for {dtype}; use dtype="int32"'
            )
    encoded = encode_all(plan, texts, dtype.itemsize, seed)
    encoded.tokens.trim()
    return FlatIds(np.frombuffer(encoded.tokens, dtype), np.frombuffer(encoded.starts, np.int64))


def encode_all(plan: Plan, texts: Any, width: int, seed: int) -> Encoded:
    encoded = Encoded(width)
    for batch in _batches(texts):
        plan.encoder.encode_into(encoded, batch, plan.single, seed=seed)
    return encoded


def _batches(texts: Any) -> Iterable[Any]:
    if isinstance(texts, list | tuple):
        return [texts]
    if isinstance(texts, str | bytes):
        raise TypeError("expected a sequence of texts; put a single text in a list")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise TypeError(
            f"expected a sequence of texts, not a {type(texts).__name__}; pass one of its columns"
        )
    if type(texts).__module__.startswith("pyarrow"):
        return map(_packed, getattr(texts, "chunks", [texts]))
    remaining = iter(texts)
    return iter(lambda: list(islice(remaining, TEXTS_PER_READ)), [])


def _packed(array: Any) -> PackedTexts:
    import pyarrow as pa

    if len(array) == 0:
        return PackedTexts(b"", memoryview(bytes(8)).cast("q"))
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if kind not in (pa.string(), pa.large_string(), pa.string_view()):
        raise TypeError(f"expected an Arrow array of strings, not of {array.type}")
    # This widens the offsets, and shares the text.
    array = array.cast(pa.large_string())
    if array.null_count:
        raise ValueError(f"the Arrow array has {array.null_count} nulls; drop or fill them first")
    _, offsets, data = array.buffers()
    bounds = memoryview(offsets).cast("B")[8 * array.offset : 8 * (array.offset + len(array) + 1)]
    return PackedTexts(memoryview(data or b"").cast("B"), bounds.cast("q"))
