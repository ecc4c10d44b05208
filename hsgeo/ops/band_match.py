"""Match a scene's or a table's bands to a model's by wavelength."""

from dataclasses import replace

import numpy as np

from hsgeo.core.bands import WAVELENGTH_TOLERANCE_NM, Bands
from hsgeo.core.sensors import find_response
from hsgeo.errors import BandError
from hsgeo.ops import Banded
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime.array_types import Array, Indices

# Absorption features are wider than this; a longer gap could hide one.
_MAX_DISTANCE_NM = 20.0
# A published response is applied to source bands that are at most this fraction as wide.
_MAX_SOURCE_WIDTH_RATIO = 0.6
_FWHM_PER_SIGMA = 2.3548


def match_bands(
    source: Bands, clean_index: Indices, name: str, target: Bands, training_band_count: int
) -> SceneTransform:
    """Match the `target` bands to those of the `source` called `name`.

    A band that the source lacks is resampled from those at `clean_index`. `training_band_count` is
    the band count of the data that the model was trained on.
    """
    if source.wavelength_nm is None or target.wavelength_nm is None:
        return _match_by_position(source, name, target, training_band_count)
    nearest, identical_mask = find_nearest_bands(source, target)
    if identical_mask.all():
        return SceneTransform(nearest)
    clean_source = source.select_bands(clean_index)
    missing_mask = ~identical_mask & ~compute_coverage_mask(clean_source, target)
    if missing_mask.any():
        missing_ranges = target.select_bands(np.flatnonzero(missing_mask)).format_ranges()
        usable_ranges = clean_source.format_ranges()
        raise BandError(
            t"{name} lacks wavelengths that the model needs: {missing_ranges}. Its usable bands "
            t"cover {usable_ranges}. Train a model on this scene's bands: set `scene`, or "
            t"`bands_of` for a table of spectra."
        )
    return replace(
        build_resampled_match(source, clean_index, target),
        resampled_count=int(np.sum(~identical_mask)),
    )


def build_resampled_match(source: Bands, clean_index: Indices, target: Bands) -> SceneTransform:
    """Resample the source bands at `clean_index` to `target`, with no distance limit."""
    matrix = compute_conversion_matrix(source, clean_index, target)
    read = np.flatnonzero(matrix.any(axis=0))
    return SceneTransform(read, (Banded.from_matrix(matrix[:, read]),))


def compute_conversion_matrix(source: Bands, clean_index: Indices, target: Bands) -> Array:
    """Return ``(target, source)`` weights that select shared bands and resample the others."""
    nearest, identical_mask = find_nearest_bands(source, target)
    matrix = np.zeros((len(target), len(source)))
    matrix[np.flatnonzero(identical_mask), nearest[identical_mask]] = 1
    matrix[np.ix_(~identical_mask, clean_index)] = compute_resampling_matrix(
        source.select_bands(clean_index), target
    )[~identical_mask]
    return matrix


def compute_resampling_matrix(source: Bands, target: Bands) -> Array:
    """Return ``(target, source)`` weights. `source` must be in ascending wavelength.

    The spectrum is interpolated linearly between the source's centers. Where a target band is
    wider, the result is convolved with the Gaussian that accounts for the difference in width, or
    with the published response of a multispectral band if the source is much narrower.

    >>> source, target = Bands.from_wavelengths([400, 410]), Bands.from_wavelengths([402.5])
    >>> compute_resampling_matrix(source, target).round(2).tolist()
    [[0.75, 0.25]]
    """
    source_width_nm = np.interp(target.axis, source.axis, _estimate_widths(source))
    excess_width_squared = (
        0 if target.fwhm_nm is None else np.maximum(target.fwhm_nm**2 - source_width_nm**2, 0)
    )
    sigmas = np.linspace(-3, 3, 61)
    wavelengths_nm = target.axis[:, None] + np.outer(
        np.sqrt(excess_width_squared) / _FWHM_PER_SIGMA, sigmas
    )
    response = np.exp(-(sigmas**2) / 2) / np.exp(-(sigmas**2) / 2).sum()
    matrix = _integrate_responses(source, wavelengths_nm, response)
    if target.fwhm_nm is not None:
        for index in np.flatnonzero(source_width_nm <= _MAX_SOURCE_WIDTH_RATIO * target.fwhm_nm):
            if (table := find_response(target.axis[index], target.fwhm_nm[index])) is not None:
                matrix[index] = _integrate_responses(source, table[:1], table[1] / table[1].sum())
    return matrix


def _integrate_responses(source: Bands, wavelengths_nm: Array, response: Array) -> Array:
    """Return the source weights that sum `response` over each row of `wavelengths_nm`."""
    position = np.interp(wavelengths_nm, source.axis, np.arange(len(source)))
    lower_index = position.astype(int)
    matrix = np.zeros((len(position), len(source) + 1))
    rows = np.arange(len(position))[:, None]
    np.add.at(matrix, (rows, lower_index), response * (lower_index + 1 - position))
    np.add.at(matrix, (rows, lower_index + 1), response * (position - lower_index))
    return matrix[:, :-1]


def _match_by_position(
    scene: Bands, name: str, target: Bands, training_band_count: int
) -> SceneTransform:
    if target.wavelength_nm is not None:
        raise BandError(
            t"{name} has no wavelengths, so it cannot be matched to the model. Set `sensor=gf5b` "
            t"or `wavelengths`."
        )
    if scene.wavelength_nm is not None or len(scene) != training_band_count:
        raise BandError(
            t"The model was trained on {training_band_count} bands without wavelengths, so it "
            t"requires a scene with the same band count and no wavelengths. {name} does not "
            t"match. Train the model again with `sensor` or `wavelengths`."
        )
    usable_mask = scene.usable[target.number - 1]
    if not usable_mask.all():
        missing_ranges = target.select_bands(np.flatnonzero(~usable_mask)).format_ranges()
        raise BandError(
            t"{name} has no data in {missing_ranges}, which the model needs. Train a model on "
            t"this scene's bands."
        )
    return SceneTransform(target.number - 1)


def find_nearest_bands(source: Bands, target: Bands) -> tuple[Indices, Array]:
    """Return the nearest source index for each target band, and a mask of identical bands."""
    usable = np.flatnonzero(source.usable)
    distance = np.abs(target.axis[:, None] - source.axis[usable])
    nearest = usable[distance.argmin(axis=1)]
    identical_mask = distance.min(axis=1) <= WAVELENGTH_TOLERANCE_NM
    if target.fwhm_nm is not None and source.fwhm_nm is not None:
        identical_mask &= np.abs(np.log(source.fwhm_nm[nearest] / target.fwhm_nm)) < np.log(1.5)
    elif target.fwhm_nm is not None and len(source) > 1:  # a spectrometer samples more densely
        identical_mask &= 3 * np.abs(np.gradient(source.axis))[nearest] > target.fwhm_nm
    return nearest, identical_mask


def compute_coverage_mask(source: Bands, target: Bands) -> Array:
    """Return a mask of the `target` bands that have a source band within one band spacing."""
    if not len(source):
        return np.zeros(len(target), bool)
    distance = np.abs(target.axis[:, None] - source.axis)
    spacing = np.minimum(1.1 * _compute_spacings(source)[distance.argmin(axis=1)], _MAX_DISTANCE_NM)
    half_width = 0 if target.fwhm_nm is None else target.fwhm_nm / 2
    return distance.min(axis=1) <= np.maximum(spacing, half_width)


def _compute_spacings(bands: Bands) -> Array:
    steps = np.diff(bands.axis, prepend=-np.inf, append=np.inf)
    return np.minimum(steps[:-1], steps[1:])


def _estimate_widths(bands: Bands) -> Array:
    return np.minimum(_compute_spacings(bands), 1e3) if bands.fwhm_nm is None else bands.fwhm_nm
