"""Vectors in a model's state: checking them, and laying them out so that they compress."""

from typing import Any

import numpy as np


def checked(array: Any, dtype: type, size: int | None = None) -> np.ndarray:
    """A stored vector, if it has this type and size."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != 1:
        raise TypeError(f"expected a vector of {np.dtype(dtype)}")
    if size not in (None, len(array)):
        raise ValueError(f"expected {size} values, found {len(array)}")
    return array


def by_byte(numbers: np.ndarray) -> np.ndarray:
    """Numbers below 2^32 as all their lowest bytes, then the next: the high ones are mostly 0."""
    return numbers.astype("<u4").view(np.uint8).reshape(-1, 4).T.ravel()


def from_bytes(planes: Any, size: int | None = None) -> np.ndarray:
    """The numbers that `by_byte` was given, as int64."""
    planes = checked(planes, np.uint8, None if size is None else 4 * size).reshape(4, -1)
    return np.stack(list(planes), axis=1).view("<u4").ravel().astype(np.int64)
