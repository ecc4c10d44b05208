"""Find the dead and striped elements of a pushbroom detector in rows of its image.

An element records one band of one column. A defective element differs from the adjacent columns
in every row, but only in its own band. A road along a column differs in most bands.
"""

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask

_BAND_LAGS = (-3, -2, -1, 1, 2, 3)
_COLUMN_LAGS = (-2, -1, 1, 2)
# Contrasts are relative to the mean of their band, or to this fraction of the scene's if larger.
_MIN_BAND_LEVEL = 0.25
_MIN_STRIPE_CONTRAST = 0.015
_MIN_DEAD_CONTRAST = 0.05
_MIN_STRIPE_SIGMAS = 7
_MIN_ROW_AGREEMENT = 0.85
# An element beside two adjacent stripes differs from half of its neighbors.
_MIN_NEIGHBOR_AGREEMENT = 0.6
# A band that is constant in more of its columns is empty or saturated.
_MAX_DEAD_FRACTION = 1 / 3
_MAX_DEAD_WIDTH = 3
_MAX_CANDIDATE_COUNT = 20_000


def find_defects(lines: Array, min_row_count: int) -> Mask:
    """Return the mask of defective elements, as ``(band, column)``.

    `lines` is float ``(row, band, column)``, with NaN for missing values. A column is tested if
    at least `min_row_count` of its pixels have data.
    """
    profile = lines.mean(axis=0)
    pixel_mask = np.ones((len(lines), lines.shape[2]), bool)
    incomplete_columns = np.flatnonzero(np.isnan(profile).any(axis=0))
    if len(incomplete_columns):
        part = lines[:, :, incomplete_columns]
        valid_mask = ~np.isnan(part)
        pixel_mask[:, incomplete_columns] = valid_mask.any(axis=1)
        with np.errstate(invalid="ignore"):
            profile[:, incomplete_columns] = part.sum(axis=0, where=valid_mask) / valid_mask.sum(0)
    column_mask = pixel_mask.sum(axis=0) >= min_row_count
    if column_mask.sum() < 2 * len(_COLUMN_LAGS):
        return np.zeros(profile.shape, bool)
    level = np.abs(np.nan_to_num(profile[:, column_mask])).mean(axis=1)
    level = np.maximum(level, _MIN_BAND_LEVEL * np.median(level) + np.finfo(np.float32).tiny)
    profile /= level[:, None]
    profile[:, ~column_mask] = np.nan
    dead_mask = _find_dead_elements(lines, profile, level, column_mask)
    profile[dead_mask] = np.nan
    bands, columns = _list_stripe_candidates(profile)
    defect_mask = dead_mask.copy()
    is_stripe = _confirm_stripes(lines, level, dead_mask, bands, columns, min_row_count)
    defect_mask[bands[is_stripe], columns[is_stripe]] = True
    return defect_mask


def find_nearest_indices(mask: Mask, axis: int) -> tuple[Indices, Indices]:
    """Return the nearest true index at or before, and at or after, each element along `axis`.

    Where one side has none, both are the other side's. They are -1 where neither has one.

    >>> before, after = find_nearest_indices(np.array([False, True, False, True]), 0)
    >>> before.tolist(), after.tolist()
    ([1, 1, 1, 3], [1, 1, 3, 3])
    """
    mask = np.moveaxis(mask, axis, -1)
    length = mask.shape[-1]
    indices = np.arange(length)
    before = np.maximum.accumulate(np.where(mask, indices, -1), axis=-1)
    after = np.minimum.accumulate(np.where(mask, indices, length)[..., ::-1], axis=-1)[..., ::-1]
    after = np.where(after < length, after, before)
    before = np.where(before >= 0, before, after)
    return np.moveaxis(before, -1, axis), np.moveaxis(after, -1, axis)


def _find_dead_elements(lines: Array, profile: Array, level: Array, column_mask: Mask) -> Mask:
    """Return the elements that are always missing, or constant and unlike their neighbors."""
    constant_mask = ~(np.fmax.reduce(lines) > np.fmin.reduce(lines)) & column_mask
    is_sparse = constant_mask.sum(axis=1) <= _MAX_DEAD_FRACTION * column_mask.sum()
    bands, columns = np.nonzero(constant_mask & is_sparse[:, None])
    dead_mask = np.zeros_like(constant_mask)
    if not len(bands):
        return dead_mask
    live_mask = ~constant_mask & column_mask
    left, right = (index[bands, columns] for index in find_nearest_indices(live_mask, axis=1))
    below, above = (index[bands, columns] for index in find_nearest_indices(live_mask, axis=0))
    width = np.maximum(right, columns + 1) - np.minimum(left, columns - 1) - 1
    value = profile[bands, columns]
    spatial_contrast = np.minimum(
        np.abs(profile[bands, left] - value), np.abs(profile[bands, right] - value)
    )
    # A canal may be clipped to zero in the infrared, but then its adjacent bands are dark too.
    spectral_contrast = np.minimum(
        *(
            np.abs(profile[index, columns] * level[index] / level[bands] - value)
            for index in (below, above)
        )
    )
    is_stuck = (spatial_contrast > _MIN_DEAD_CONTRAST) & (spectral_contrast > spatial_contrast / 3)
    dead_mask[bands, columns] = (
        (is_stuck | np.isnan(value)) & (width <= _MAX_DEAD_WIDTH) & (below >= 0)
    )
    return dead_mask


def _list_stripe_candidates(profile: Array) -> tuple[Indices, Indices]:
    """Return the bands and columns at which the curvature of `profile` is an outlier."""
    padded = np.pad(profile, 1, mode="reflect")
    spatial = padded[:, 1:-1] - (padded[:, :-2] + padded[:, 2:]) / 2
    curvature = np.nan_to_num(np.abs(spatial[1:-1] - (spatial[:-2] + spatial[2:]) / 2))
    # Each stripe disturbs three columns, so the lower quartile estimates the noise best.
    sample = curvature[:, :: 1 + curvature.shape[1] // 256]
    sample = np.sort(np.where(sample > 0, sample, np.inf), axis=1)
    quartile = sample[np.arange(len(sample)), np.isfinite(sample).sum(axis=1) // 4]
    sigma = quartile[:, None] / 0.32
    # In a block of defects, the curvature of a corner is a quarter of its contrast.
    outlier_mask = curvature > np.maximum(_MIN_STRIPE_SIGMAS * sigma, _MIN_STRIPE_CONTRAST / 2)
    # The middle one of three striped bands has no curvature.
    outlier_mask[1:-1] |= outlier_mask[:-2] & outlier_mask[2:]
    bands, columns = np.nonzero(outlier_mask & ~np.isnan(profile))
    order = np.argsort(-curvature[bands, columns], kind="stable")[:_MAX_CANDIDATE_COUNT]
    return bands[order], columns[order]


def _confirm_stripes(
    lines: Array,
    level: Array,
    dead_mask: Mask,
    bands: Indices,
    columns: Indices,
    min_row_count: int,
) -> Mask:
    """Return which candidates exceed their neighbors, or fall below them, in nearly every row."""
    _, band_count, column_count = lines.shape

    def gather_values(band_lag: int, column_lag: int) -> Array:
        band, column = bands + band_lag, columns + column_lag
        is_inside = (band >= 0) & (band < band_count) & (column >= 0) & (column < column_count)
        band, column = band % band_count, column % column_count
        is_valid = is_inside & ~dead_mask[band, column]
        return np.where(is_valid, lines[:, band, column] / level[band], np.nan)

    centers = {band_lag: gather_values(band_lag, 0) for band_lag in (0, *_BAND_LAGS)}
    contrasts = []
    for column_lag in _COLUMN_LAGS:
        difference = centers[0] - gather_values(0, column_lag)
        for band_lag in _BAND_LAGS:
            reference = centers[band_lag] - gather_values(band_lag, column_lag)
            contrasts.append(_measure_persistent_contrast(difference - reference, min_row_count))
    contrast = np.array(contrasts)
    min_votes = np.maximum(_MIN_NEIGHBOR_AGREEMENT * np.isfinite(contrast).sum(axis=0), 4)
    threshold = _MIN_STRIPE_CONTRAST / 2
    votes = np.maximum((contrast > threshold).sum(axis=0), (contrast < -threshold).sum(axis=0))
    is_stripe = votes >= min_votes

    strength = np.median(np.abs(np.nan_to_num(contrast)), axis=0)
    strength = np.maximum(strength, np.nan_to_num(np.abs(contrast)).mean(axis=0))
    for column in np.unique(columns[is_stripe]):
        feature_contrast = _measure_feature_contrast(lines, level, column, min_row_count)
        is_stripe &= (columns != column) | (strength > 1.5 * feature_contrast)
    return is_stripe


def _measure_feature_contrast(lines: Array, level: Array, column: int, min_row_count: int) -> float:
    """Return the contrast of a road or boundary along `column`, which many bands share."""
    neighbors = [column + lag for lag in _COLUMN_LAGS if 0 <= column + lag < lines.shape[2]]
    differences = (lines[:, :, [column]] - lines[:, :, neighbors]) / level[:, None]
    contrast = np.nan_to_num(np.abs(_measure_persistent_contrast(differences, min_row_count)))
    return float(np.percentile(contrast, 75, axis=0).max())


def _measure_persistent_contrast(differences: Array, min_row_count: int) -> Array:
    """Return the difference that nearly all rows reach, 0 if signs vary, or NaN if rows are few."""
    row_count = np.isfinite(differences).sum(axis=0, keepdims=True)
    ordered = np.sort(differences, axis=0)
    outlier_count = (row_count * (1 - _MIN_ROW_AGREEMENT)).astype(int)
    low = np.take_along_axis(ordered, outlier_count, axis=0)
    high = np.take_along_axis(ordered, row_count - 1 - outlier_count, axis=0)
    contrast = np.maximum(low, 0) + np.minimum(high, 0)
    return np.asarray(np.where(row_count >= min_row_count, contrast, np.nan)[0])
