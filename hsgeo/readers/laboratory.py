"""Reflectance from a laboratory imager: ``(scene - dark) / (white - dark)``.

This is equation 1 of the plant metals paper without its logarithm, which is a recipe step.
"""

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from hsgeo.core.bands import WAVELENGTH_TOLERANCE_NM
from hsgeo.errors import BandError, CalibrationError
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube, infer_calibration, read_cube_header
from hsgeo.language import mark_label
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class _ReferencedReader:
    """A reader of reflectance. `dark` and `dynamic_range` (white - dark) are ``(band, 1, x)``."""

    counts: Cube
    dark: Array
    dynamic_range: Array

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        values = self.counts.read_block(window, bands).compute_spectra(bands)
        lines = values.reshape(len(bands), window.height, -1)
        _, columns = window.toslices()
        lines -= self.dark[bands, :, columns]
        lines /= self.dynamic_range[bands, :, columns]
        return values, np.arange(len(bands))


def open_laboratory_cube(
    path: PathLike, white: PathLike, dark: PathLike | None, options: SceneOptions
) -> Cube:
    """Open a cube of counts as reflectance, using `white` and `dark` reference cubes."""
    counts = _open_counts(path, options)
    white_counts = _average_reference(white, counts, options)
    if dark is None:
        dark_counts = np.zeros_like(white_counts)
    else:
        dark_counts = _average_reference(dark, counts, options)
    dynamic_range = np.where(white_counts > dark_counts, white_counts - dark_counts, np.nan)
    bad_band_mask = np.isnan(dynamic_range).mean(axis=(1, 2)) > 0.25
    if bad_band_mask.mean() > 0.5:
        dark_label = dark or 0
        raise CalibrationError(
            t"{white} is not brighter than {dark_label} in most bands. Check that `white` and "
            t"`dark` are not swapped."
        )
    band_count = len(dynamic_range)
    cube = replace(
        counts,
        bands=counts.bands.mark_unusable(bad_band_mask),
        calibration=Calibration(
            scale=np.ones(band_count), offset=np.zeros(band_count), nodata=None, zero_is_fill=False
        ),
        reader=_ReferencedReader(counts, dark_counts, dynamic_range),
        dtype="float32",
        metadata={"quantity": mark_label("reflectance against a white panel")},
    )
    return infer_calibration(cube, replace(options, scale=None, offset=None), has_scale=True)


def _open_counts(path: PathLike, options: SceneOptions) -> Cube:
    cube, _ = read_cube_header(path, options)
    return replace(cube, calibration=replace(cube.calibration, zero_is_fill=False))


def _average_reference(path: PathLike, scene: Cube, options: SceneOptions) -> Array:
    """Return the mean of a reference's lines, as ``(band, 1, x)``.

    Each column of a line scanner has its own detector element and illumination. A reference of
    another width, such as a crop of the panel, yields one mean for all columns.
    """
    reference = _open_counts(path, options)
    _check_reference_bands(path, reference, scene)
    band_indices = np.arange(len(scene.bands))
    sums = np.zeros((len(band_indices), reference.grid.width))
    valid_counts = np.zeros_like(sums)

    def sum_lines(window: Window) -> tuple[Array, Array]:
        values = reference.read_block(window, band_indices).compute_spectra(band_indices)
        lines = values.reshape(len(band_indices), window.height, -1)
        return np.nansum(lines, axis=1, dtype=float), np.isfinite(lines).sum(axis=1)

    def accumulate_totals(window: Window, totals: tuple[Array, Array]) -> None:
        _, columns = window.toslices()
        sums[:, columns] += totals[0]
        valid_counts[:, columns] += totals[1]

    parallel.stream_results(
        t"Averaging a reference",
        sum_lines,
        reference.list_chunks(),
        accumulate_totals,
        options.workers,
    )
    if reference.grid.width != scene.grid.width:
        sums = np.outer(sums.sum(axis=1), np.ones(scene.grid.width))
        valid_counts = np.outer(valid_counts.sum(axis=1), np.ones(scene.grid.width))
    means = sums / np.where(valid_counts, valid_counts, np.nan)
    return means[:, None].astype(np.float32)


def _check_reference_bands(path: PathLike, reference: Cube, scene: Cube) -> None:
    band_count, expected_count = len(reference.bands), len(scene.bands)
    if band_count != expected_count:
        raise BandError(
            t"{path} has {band_count} bands, but {scene.name} has {expected_count}. Record both "
            t"with the same settings."
        )
    if reference.bands.wavelength_nm is None or scene.bands.wavelength_nm is None:
        return
    if np.abs(reference.bands.axis - scene.bands.axis).max() > WAVELENGTH_TOLERANCE_NM:
        raise BandError(
            t"{path} and {scene.name} have different wavelengths. Record both with the same "
            t"settings."
        )
