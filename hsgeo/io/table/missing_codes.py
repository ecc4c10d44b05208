"""Recognize numbers such as -9999 that mark missing values."""

import numpy as np

from hsgeo.runtime.array_types import Array

_NINES = (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999)
_NEGATIVE_CODES = (-1, -9, -9.99, -99, -99.9, -99.99, -8888, -10000, -32767, -32768)
_CODES = np.array([*_NINES, *np.negative(_NINES), *_NEGATIVE_CODES, 32767, 65535], np.float32)
# The USGS library uses -1.23e34, and rasters the limits of their floating-point type.
_MAX_MAGNITUDE = 1e30
# A code is this many times farther from zero than the measurements of the same sign.
_MIN_DISTANCE_RATIO = 3
_MAX_SCORE_COUNT = 20


def find_missing_codes(values: Array, outlier_fraction: float = 0) -> list[float]:
    """Return the conventional codes among `values` that are far outside the range of the others.

    That range excludes `outlier_fraction` of the values at each end.

    >>> find_missing_codes(np.array([0.5, 12, -9999, 999]))
    [-9999.0, 999.0]
    >>> find_missing_codes(np.array([640, 999, 85]))
    []
    """
    values = values[np.isfinite(values)]
    rounded = values.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE).astype(np.float32)
    code_mask = np.isin(rounded, _CODES) | (np.abs(values) >= _MAX_MAGNITUDE)
    if not code_mask.any():
        return []
    codes, others = np.unique(values[code_mask]), values[~code_mask]
    if not others.size:
        return codes[np.abs(codes) >= _NINES[0]].tolist()
    low, high = np.quantile(others, [outlier_fraction, 1 - outlier_fraction]) * _MIN_DISTANCE_RATIO
    is_score = not np.any(others % 1) and len(np.unique(others)) <= _MAX_SCORE_COUNT
    is_distant = (codes < min(low, -1 if is_score else 0)) | (codes > max(high, 0))
    return codes[is_distant].tolist()


def format_codes(codes: list[float]) -> str:
    """List `codes` for a message."""
    return ", ".join(f"{code:.7g}" for code in codes)
