"""Makes NumPy arrays and PyTorch tensors, importing each library only when it is asked for."""

from typing import Any


def from_memory(memory: Any, shape: tuple[int, ...], kind: str) -> Any:
    """Views 64-bit numbers without copying them."""
    import numpy as np

    return _as_kind(np.ndarray(shape, np.int64, memory), kind)


def from_values(name: str, values: Any, kind: str) -> Any:
    """Like `torch.tensor` and `numpy.asarray`, with whole numbers for what is empty."""
    import numpy as np

    if kind == "pt" and hasattr(values, "requires_grad"):
        return values
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(
            f"the rows of {name!r} differ in length, so they cannot form a tensor; "
            "pass padding=True, and truncation=True if some exceed max_length"
        ) from None
    if kind == "pt" and array.dtype.kind not in "biuf":
        raise ValueError(f"{name!r} holds something other than numbers, so it cannot form a tensor")
    if isinstance(values, list | tuple) and array.dtype == np.float64:
        if array.size == 0:
            array = array.astype(np.int64)
        elif kind == "pt" and not isinstance(values[0], np.ndarray):
            import torch

            return torch.tensor(values)
    return _as_kind(array, kind)


def _as_kind(array: Any, kind: str) -> Any:
    if kind == "np":
        return array
    import torch

    return torch.from_numpy(array)
