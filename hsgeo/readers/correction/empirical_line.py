"""Calibrate to reflectance by per-band linear regression on targets measured in the field.

This is the empirical line method (Smith and Milton 1999). It requires no atmospheric model, and
it also compensates for errors in the sensor's gains.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.core.quantity import Quantity
from hsgeo.errors import BandError, DataError
from hsgeo.io.drop_reasons import format_drop_counts
from hsgeo.io.raster.cube import Cube
from hsgeo.io.sources import get_source_name
from hsgeo.io.table.spectra import find_band_columns, parse_table_spectra
from hsgeo.messages import get_logger
from hsgeo.ops.band_match import compute_coverage_mask, compute_resampling_matrix
from hsgeo.options.samples import SampleOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.samples.extraction import FEATURE_COLUMN, extract_spectra

log = get_logger(__name__)

# With less contrast between the targets, noise dominates the slope.
_MIN_CONTRAST = 0.05
_MAX_LEAVE_ONE_OUT_ERROR = 0.03


class LineFit(NamedTuple):
    """Each band's `slope` and `intercept`, and leave-one-out `residuals` as ``(target, band)``."""

    slope: Array
    intercept: Array
    residuals: Array


def apply_empirical_line(cube: Cube, targets: TableSource, options: SampleOptions) -> Cube:
    """Return `cube` as reflectance. `targets` are points or polygons with wavelength columns."""
    name = get_source_name(targets)
    if cube.bands.wavelength_nm is None:
        raise BandError(t"{cube.name} has no wavelengths. Set `sensor` or `wavelengths`.")
    image_spectra, field_spectra = _extract_target_spectra(cube, targets, options)
    target_count = len(image_spectra)
    if target_count < 2 or not np.nanmedian(np.ptp(field_spectra, axis=0)) >= _MIN_CONTRAST:
        raise DataError(
            t"{name} has {target_count} usable targets in the scene. An empirical line requires a "
            t"dark and a bright target that differ by at least {_MIN_CONTRAST} in reflectance. "
            t"Add targets."
        )
    fit = fit_lines(image_spectra, field_spectra)
    usable_mask = cube.bands.usable & (fit.slope > 0)
    if usable_mask.sum() < np.isfinite(fit.slope).sum() / 2 or not usable_mask.any():
        raise DataError(
            t"The targets that are brighter in {name} are not brighter in {cube.name}. Check "
            t"their coordinates, and that each spectrum is in the row of its target."
        )
    metadata = {key: value for key, value in cube.metadata.items() if key != "unit"}
    metadata |= {"quantity": Quantity.SURFACE_REFLECTANCE, "targets": target_count}
    if target_count > 2:
        error = _compute_leave_one_out_error(fit, cube.bands, usable_mask)
        metadata["left_out_error"] = error
        if error > _MAX_LEAVE_ONE_OUT_ERROR:
            log.warning(
                t"The median leave-one-out error of the empirical line is {error:.3f} in "
                t"reflectance. Check that the targets in {name} are uniform over several pixels "
                t"and have correct coordinates."
            )
    slope = np.where(usable_mask, fit.slope, np.nan)
    calibration = replace(
        cube.calibration,
        scale=cube.calibration.scale * slope,
        offset=cube.calibration.offset * slope + fit.intercept,
    )
    return replace(
        cube,
        bands=cube.bands.mark_unusable(~usable_mask),
        calibration=calibration,
        sample_spectra=cube.sample_spectra * slope + fit.intercept,
        metadata=metadata,
    )


def fit_lines(image_spectra: Array, field_spectra: Array) -> LineFit:
    """Regress `field_spectra` on `image_spectra`, both ``(target, band)``, in each band.

    >>> fit = fit_lines(np.array([[20.0], [120.0]]), np.array([[0.1], [0.6]]))
    >>> fit.slope.round(3).item(), abs(fit.intercept).round(3).item()
    (0.005, 0.0)
    """
    centered = image_spectra - image_spectra.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = centered / np.square(centered).sum(axis=0)
        slope = np.sum(weights * field_spectra, axis=0)
        intercept = field_spectra.mean(axis=0) - slope * image_spectra.mean(axis=0)
        leverage = 1 / len(image_spectra) + weights * centered
        residuals = (field_spectra - slope * image_spectra - intercept) / (1 - leverage)
    return LineFit(slope, intercept, residuals)


def _compute_leave_one_out_error(fit: LineFit, bands: Bands, usable_mask: Mask) -> float:
    band_indices = np.intersect1d(sensors.select_clean_bands(bands), np.flatnonzero(usable_mask))
    # Use the median: with one of few targets excluded, the rest may be equal in some bands.
    median_error = np.median(np.abs(np.nan_to_num(fit.residuals[:, band_indices], nan=np.inf)))
    return round(min(float(median_error), 1), 4)


def _extract_target_spectra(
    cube: Cube, targets: TableSource, options: SampleOptions
) -> tuple[Array, Array]:
    """Return each target's mean image spectrum and its field spectrum, as ``(target, band)``."""
    name = get_source_name(targets)
    extraction = extract_spectra(targets, cube, options)
    if extraction.dropped:
        reasons = format_drop_counts(extraction.dropped)
        log.warning(t"{name}: some targets are excluded ({reasons}).")
    if not find_band_columns(extraction.table):
        raise DataError(
            t"{name} has no field spectra. Each target requires a row with its coordinates and a "
            t"column for each wavelength, named like 450."
        )
    _, first_rows, target_indices = np.unique(
        extraction.table[FEATURE_COLUMN], return_index=True, return_inverse=True
    )
    image_spectra = np.stack(
        [extraction.spectra[target_indices == i].mean(axis=0) for i in range(len(first_rows))]
    )
    # These three options describe the scene, not the table.
    table_options = replace(options, sensor=None, wavelengths=None, scale=None, offset=None)
    spectra, bands = parse_table_spectra(extraction.table.iloc[first_rows], name, table_options)
    if bands.wavelength_nm is None:
        raise BandError(
            t"The columns of {name} are named by band number. Name them by wavelength, like 450."
        )
    return image_spectra.astype(float), _resample_field_spectra(spectra, bands, cube.bands, name)


def _resample_field_spectra(spectra: Array, bands: Bands, scene_bands: Bands, name: str) -> Array:
    """Resample `spectra` to `scene_bands`, with NaN in the bands that they do not cover."""
    incomplete_mask = np.isnan(spectra.sum(axis=0))
    complete_indices = sensors.drop_overlapping_bands(
        bands, bands.mark_unusable(incomplete_mask).get_usable_indices()
    )
    measured_bands = bands.select_bands(complete_indices)
    covered_mask = compute_coverage_mask(measured_bands, scene_bands)
    if not covered_mask.any():
        raise BandError(
            t"{name}: no wavelength of the scene was measured for every target. Remove the rows "
            t"that have no spectrum."
        )
    missing_indices = np.setdiff1d(
        sensors.select_clean_bands(scene_bands), np.flatnonzero(covered_mask)
    )
    if len(missing_indices):
        ranges = scene_bands.select_bands(missing_indices).format_ranges()
        log.warning(t"{name} does not cover {ranges}, so those bands are marked as bad.")
    resampled = (
        spectra[:, complete_indices] @ compute_resampling_matrix(measured_bands, scene_bands).T
    )
    return np.where(covered_mask, resampled, np.nan)
