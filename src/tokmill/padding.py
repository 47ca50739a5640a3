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
    columns = _columns(encoded, main_name)
    main = columns[main_name]
    if len(main) == 0:
        return BatchEncoding(columns | ({"attention_mask": []} if wants_mask else {}))
    batched = hasattr(main[0], "__len__") and getattr(main[0], "ndim", 1) > 0
    if not batched:
        columns = {name: [value] for name, value in columns.items()}
    fillers = {main_name: padding.id if padding else 0, "token_type_ids": 0, "special_tokens_mask": 1}
    # A mask with more than one dimension for each row is the caller's own.
    has_own_mask = "attention_mask" in columns and getattr(columns["attention_mask"][0], "ndim", 1) > 1
    if not has_own_mask:
        fillers["attention_mask"] = 0
    has_arrays = hasattr(main[0], "shape")
    if has_arrays:
        tensors = tensors or ("pt" if hasattr(main[0], "requires_grad") else "np")
    lengths = list(map(len, columns[main_name]))
    if wants_mask and "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths]
    width = padding.width(max(lengths)) if padding else 0

    result = BatchEncoding()
    for name, column in columns.items():
        if len(column) != len(lengths):
            raise ValueError(f"{name!r} has {len(column)} rows, but {main_name!r} has {len(lengths)}")
        if name in fillers:
            value = _padded(
                name, _plain(column), width, fillers[name], bool(padding and padding.left), tensors
            )
        elif name == "attention_mask":
            value = from_values(name, column, tensors or ("pt" if hasattr(column[0], "detach") else "np"))
        elif tensors:
            # As in transformers, 32-bit labels beside arrays of ids become 64-bit ones, which losses need.
            value = from_values(name, _plain(column) if has_arrays else column, tensors)
        else:
            value = column
        result[name] = value if batched else value[0, ...] if tensors else value[0]
    return result


def _columns(encoded: Any, main_name: str) -> dict[str, Any]:
    if isinstance(encoded, Mapping):
        columns = dict(encoded)
    elif len(encoded) == 0:
        columns = {main_name: []}
    elif isinstance(encoded[0], Mapping):
        columns = {name: [sample[name] for sample in encoded] for name in encoded[0]}
    else:
        raise TypeError(f"pad takes a mapping or a list of mappings; pass {{{main_name!r}: rows}}")
    if main_name not in columns:
        raise ValueError(f"pad needs a column {main_name!r}, and got only {list(columns)}")
    return columns


def _plain(column: Any) -> list[Any]:
    """With lists in place of arrays, tensors and tuples."""
    if hasattr(column, "tolist"):
        column = column.tolist()
    return [row if type(row) is list else _plain_row(row) for row in column]


def _plain_row(row: Any) -> Any:
    if hasattr(row, "tolist"):
        return row.tolist()
    return list(row) if isinstance(row, tuple | range) else row


def _padded(
    name: str, rows: list[list[int]], width: int, filler: int, left: bool, tensors: str | None
) -> Any:
    if not tensors:
        return padded_lists(rows, width, filler, left)
    # Rows that are longer than the width must be equally long.
    columns = max(width, min(map(len, rows)))
    memory = padded_array(rows, columns, filler, left)
    if memory is None:
        return from_values(name, padded_lists(rows, width, filler, left), tensors)
    return from_memory(memory, (len(rows), columns), tensors)
