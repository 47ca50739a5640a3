"""Pads rows that are already encoded, as collators do."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokmill.engine.padded_lists import padded_array, padded_lists
from tokmill.options import Padding
from tokmill.result import BatchEncoding
from tokmill.tensors import from_memory, from_values


def pad(
    encoded: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    padding: Padding | None,
    main_name: str,
    wants_mask: bool,
    tensors: str | None,
) -> BatchEncoding:
    """Columns that a tokenizer does not make, such as labels, pass through unpadded."""
    if isinstance(encoded, Mapping):
        columns = dict(encoded)
    else:
        columns = (
            {name: [sample[name] for sample in encoded] for name in encoded[0]}
            if encoded
            else {main_name: []}
        )
    if main_name not in columns:
        raise ValueError(f"pad needs a column {main_name!r}, and got only {list(columns)}")
    main = columns[main_name]
    if len(main) == 0:
        return BatchEncoding(columns | ({"attention_mask": []} if wants_mask else {}))
    if hasattr(main[0], "shape"):
        tensors = tensors or ("pt" if hasattr(main[0], "requires_grad") else "np")
    batched = hasattr(main[0], "__len__") and getattr(main[0], "ndim", 1) > 0
    if not batched:
        columns = {name: [value] for name, value in columns.items()}
    lengths = list(map(len, columns[main_name]))
    for name, column in columns.items():
        if len(column) != len(lengths):
            raise ValueError(f"{name!r} has {len(column)} rows, but {main_name!r} has {len(lengths)}")
    if wants_mask and "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths]

    width = padding.width(max(lengths)) if padding else 0
    fillers = {main_name: padding.id if padding else 0, "token_type_ids": 0, "special_tokens_mask": 1}
    # A mask with more than one dimension for each row is the caller's own.
    if "attention_mask" in columns and getattr(columns["attention_mask"][0], "ndim", 1) == 1:
        fillers["attention_mask"] = 0
    left = bool(padding and padding.left)
    result = BatchEncoding()
    for name, column in columns.items():
        if name not in fillers:
            value = column if batched else column[0]
            result[name] = from_values(name, value, tensors) if tensors else value
            continue
        rows = column.tolist() if hasattr(column, "tolist") else column
        rows = [
            row if type(row) is list else row.tolist() if hasattr(row, "tolist") else list(row)
            for row in rows
        ]
        if (
            tensors
            and (memory := padded_array(rows, max(width, len(rows[0])), fillers[name], left)) is not None
        ):
            value = from_memory(memory, (len(rows), max(width, len(rows[0]))), tensors)
        else:
            value = padded_lists(rows, width, fillers[name], left)
            value = from_values(name, value, tensors) if tensors else value
        result[name] = value if batched else value[0]
    return result
