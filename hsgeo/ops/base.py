"""The op protocol and the validation that all ops share."""

from typing import Protocol

import numpy as np

from hsgeo.runtime.array_types import Array, PixelBatch


class Op(Protocol):
    """Maps float32 ``(n_in, pixel)`` to ``(n_out, pixel)``, each pixel independently."""

    @property
    def n_in(self) -> int: ...

    @property
    def n_out(self) -> int: ...

    def __call__(self, batch: PixelBatch) -> PixelBatch: ...


def require_condition(condition: object, expectation: str) -> None:
    """Raise a ValueError that states the `expectation` unless `condition` is true."""
    if not condition:
        raise ValueError(f"expected {expectation}")


def require_array(array: Array, dtype: type, *shape: int | None) -> None:
    """Require finite values with this `dtype` and `shape`, in which None matches any length."""
    require_condition(
        isinstance(array, np.ndarray) and array.dtype == dtype, f"an array of {dtype.__name__}"
    )
    shape_matches = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    require_condition(shape_matches, f"the shape {shape}, not {array.shape}")
    require_condition(np.isfinite(array).all(), "finite numbers")


def require_row_count(batch: PixelBatch, row_count: int) -> None:
    """Require that `batch` has the shape ``(row_count, pixel)``."""
    if batch.ndim != 2 or len(batch) != row_count:
        raise ValueError(f"expected a batch of {row_count} rows, not the shape {batch.shape}")
