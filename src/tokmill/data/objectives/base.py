"""What all objectives share: taking rows in any form, and giving a batch in the matching one."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokmill.data.objectives.randomness import Keys

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

# The label that PyTorch's loss ignores.
IGNORED = -100

Ids = np.ndarray
# A matrix, if the rows are of one length by design.
Rows = Ids | list[Ids]


class Objective(ABC):
    """Call it on rows of ids. Arrays and lists give NumPy arrays. Tensors give tensors, and so does a list of
    `{"input_ids": ...}`, which is what a collator gets.
    """

    # How many ids a row should have, if it matters.
    raw_length: int | None
    is_encoder_decoder = True

    def __init__(self, tokenizer: "Tokenizer", seed: int) -> None:
        if tokenizer.eos_token_id is None:
            raise ValueError(f"{type(self).__name__} needs a tokenizer with an eos_token")
        self.eos_id: int = tokenizer.eos_token_id
        self.pad_id: int = self.eos_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self._keys = Keys(seed)

    @abstractmethod
    def apply(self, rows: Rows, key: int) -> tuple[Rows, Rows]:
        """Gives each row's inputs and labels. `key` decides everything that is random."""

    def __call__(self, rows: Any) -> dict[str, Any]:
        if isinstance(rows, Mapping):
            rows = rows["input_ids"]
        if not len(rows):
            raise ValueError("the batch has no rows")
        is_collating = isinstance(rows[0], Mapping)
        wants_tensors = is_collating or _is_tensor(rows[0])
        device = rows[0].device if _is_tensor(rows[0]) else "cpu"
        if is_collating:
            rows = [row["input_ids"] for row in rows]
        if getattr(rows, "ndim", None) == 2:
            rows = as_ids(rows, dimensions=2)
        else:
            rows = [self._as_row(row) for row in rows]
        inputs, labels = self.apply(rows, self._keys.next(rows[0].astype("<u4").tobytes()))
        batch = {"input_ids": _padded(inputs, self.pad_id), "labels": _padded(labels, IGNORED)}
        if isinstance(inputs, list):
            batch["attention_mask"] = _padded([np.ones_like(row) for row in inputs], 0)
        if not wants_tensors:
            return batch
        import torch

        return {name: torch.from_numpy(array).to(device) for name, array in batch.items()}

    def _as_row(self, row: Any) -> Ids:
        return as_ids(row)

    def _unpadded(self, row: Any) -> list[int]:
        """Drops padding at the end. An end id before it stays, even where it is also the padding."""
        ids = as_ids(row).tolist()
        while ids and (ids[-1] == IGNORED or ids[-1] == self.pad_id != self.eos_id):
            ids.pop()
        return ids


def as_ids(values: Any, dimensions: int = 1) -> Ids:
    array = np.asarray(values.cpu() if _is_tensor(values) else values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"expected token ids, not values of type {array.dtype}")
    if array.ndim != dimensions:
        raise ValueError(f"expected rows of ids in a batch, or one row to fill, not the shape {array.shape}")
    return np.ascontiguousarray(array, np.int64)


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _padded(rows: Ids | Sequence[Ids], padding: int) -> Ids:
    if isinstance(rows, np.ndarray):
        return rows
    matrix = np.full((len(rows), max(map(len, rows))), padding, np.int64)
    for line, row in zip(matrix, rows, strict=True):
        line[: len(row)] = row
    return matrix
