"""Relative radiometric normalization: match a scene to a reference on their common ground."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

import numpy as np

from hsgeo.core import haze, sensors
from hsgeo.core.bands import Bands
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.lattice import (
    LatticeSample,
    compute_scene_digest,
    find_overlap,
    read_common_pixels,
)
from hsgeo.ops.band_match import compute_coverage_mask
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats.invariant_lines import MIN_INVARIANT_PIXELS, InvariantLines, fit_invariant_lines

# A correction is applied if it exceeds both this reflectance and this many standard errors.
_MIN_SHIFT = 0.0003
_MIN_STANDARD_ERRORS = 3
# The lines of unvegetated pixels are extrapolated to vegetation, so they must be this precise.
_MIN_UNVEGETATED_CORRELATION = 0.98


class NormalizationStatus(StrEnum):
    """The outcome of comparing a scene with a reference."""

    APPLIED = auto()
    NOT_NEEDED = auto()
    SURFACE_CHANGE = auto()  # the ground changed everywhere, so at most haze is removed
    NO_INVARIANT_PIXELS = auto()
    NO_OVERLAP = auto()
    HAZE_ESTIMATED = auto()  # without common ground, from the distribution of the spectra


@dataclass(frozen=True, eq=False)
class Normalization:
    """The correction of the scene called `scene`: ``reflectance * gain + offset`` in each band.

    Attributes
    ----------
    reference
        The name of the reference scene, or an empty string for the model's training scene.
    pixel_count, common_count
        The number of pixels that the lines were fitted to, and the number that were compared.
    """

    scene: str
    reference: str
    status: NormalizationStatus
    bands: Bands
    gain: Array
    offset: Array
    pixel_count: int = 0
    common_count: int = 0

    @classmethod
    def create_identity(
        cls, cube: Cube, reference: str, status: NormalizationStatus
    ) -> Normalization:
        band_count = len(cube.bands)
        gain, offset = np.ones(band_count), np.zeros(band_count)
        return cls(cube.name, reference, status, cube.bands, gain, offset)

    @property
    def is_applied(self) -> bool:
        return bool(np.any(self.gain != 1) or self.offset.any())

    @property
    def is_matched(self) -> bool:
        """Whether common ground shows that the corrected scene agrees with the reference."""
        return self.status in (NormalizationStatus.APPLIED, NormalizationStatus.NOT_NEEDED)

    @property
    def gain_range(self) -> list[float]:
        return np.percentile(self.gain[self.bands.usable], [0, 100]).tolist()

    @property
    def offset_range(self) -> list[float]:
        return np.percentile(self.offset[self.bands.usable], [0, 100]).tolist()

    def correct_cube(self, cube: Cube) -> Cube:
        """Fold the correction into the calibration of `cube`, so that it costs nothing to apply."""
        if not self.is_applied:
            return cube
        calibration = replace(
            cube.calibration,
            scale=cube.calibration.scale * self.gain,
            offset=cube.calibration.offset * self.gain + self.offset,
        )
        spectra = (cube.sample_spectra * self.gain + self.offset).astype(np.float32)
        return replace(cube, calibration=calibration, sample_spectra=spectra)


def fit_normalization(
    cube: Cube, samples: Sequence[LatticeSample], reference: str, workers: int | None
) -> Normalization:
    """Compare `cube` with `samples` of the scenes called `reference`, and use the best match."""
    if compute_scene_digest(cube) in (sample.digest for sample in samples):
        return Normalization.create_identity(cube, reference, NormalizationStatus.NOT_NEEDED)
    result = Normalization.create_identity(cube, reference, NormalizationStatus.NO_OVERLAP)
    best_correlation = 0.0
    for pair in _iterate_pairs(cube, samples, workers):
        status, lines = _fit_plausible_lines(pair, workers)
        correlation = lines.correlation if lines else 0.0
        if correlation >= best_correlation:
            best_correlation = correlation
            result = _build_normalization(cube, reference, pair, status, lines)
    return result


@dataclass(frozen=True, eq=False)
class _PixelPairs:
    """Two ``(pixel, band)`` observations of the same ground, in the scene's `band_indices`."""

    band_indices: Indices
    wavelength_nm: Array
    source: Array
    reference: Array


def _iterate_pairs(
    cube: Cube, samples: Sequence[LatticeSample], workers: int | None
) -> Iterator[_PixelPairs]:
    for sample in samples:
        has_wavelengths = not (
            cube.bands.wavelength_nm is None or sample.bands.wavelength_nm is None
        )
        if not (has_wavelengths and find_overlap(cube.grid, sample.grid)):
            continue
        band_indices = sensors.select_clean_bands(cube.bands)
        sample_bands = sample.bands.select_bands(sensors.select_clean_bands(sample.bands))
        covered_mask = compute_coverage_mask(sample_bands, cube.bands.select_bands(band_indices))
        if not covered_mask.any():
            continue
        band_indices = band_indices[covered_mask]
        bands = cube.bands.select_bands(band_indices)
        source, common_mask = read_common_pixels(cube, sample, band_indices, workers)
        if len(source) >= MIN_INVARIANT_PIXELS:
            reference = sample.convert_to_bands(bands)[common_mask]
            yield _PixelPairs(band_indices, bands.axis, source, reference)


def _fit_plausible_lines(
    pair: _PixelPairs, workers: int | None
) -> tuple[NormalizationStatus, InvariantLines | None]:
    """Fit unvegetated pixels, which neither season nor degradation changes, or else all pixels."""
    source, reference, wavelength_nm = pair.source, pair.reference, pair.wavelength_nm
    unvegetated_mask = haze.find_unvegetated_pixels(reference, wavelength_nm)
    tables = (source[unvegetated_mask], reference[unvegetated_mask]), (source, reference)
    with parallel.limit_library_threads():
        unvegetated, *candidates = parallel.map_items(
            lambda pair: fit_invariant_lines(*pair), tables, workers
        )
    if unvegetated and unvegetated.correlation >= _MIN_UNVEGETATED_CORRELATION:
        candidates.append(unvegetated)
    # The lines that fit their pixels best are least affected by change.
    ranked = sorted(filter(None, candidates), key=lambda lines: lines.standard_error)
    for lines in ranked:
        if lines.shift <= max(_MIN_SHIFT, _MIN_STANDARD_ERRORS * lines.standard_error):
            return NormalizationStatus.NOT_NEEDED, lines
        if haze.is_atmospheric(1 / lines.gain, -lines.offset / lines.gain, wavelength_nm):
            return NormalizationStatus.APPLIED, lines
    if ranked:
        return NormalizationStatus.SURFACE_CHANGE, ranked[0]
    return NormalizationStatus.NO_INVARIANT_PIXELS, None


def _build_normalization(
    cube: Cube,
    reference: str,
    pair: _PixelPairs,
    status: NormalizationStatus,
    lines: InvariantLines | None,
) -> Normalization:
    result = replace(
        Normalization.create_identity(cube, reference, status),
        pixel_count=int(lines.invariant_mask.sum()) if lines else 0,
        common_count=len(pair.source),
    )
    if lines and status is NormalizationStatus.SURFACE_CHANGE:
        amplitude = haze.estimate_haze_over_soil(-lines.offset / lines.gain, pair.wavelength_nm)
        return replace(result, offset=-amplitude * haze.compute_haze_spectrum(cube.bands.axis))
    if not lines or status is not NormalizationStatus.APPLIED:
        return result
    # Bands that were not compared take the correction of their neighbors in wavelength.
    gain = np.interp(cube.bands.axis, pair.wavelength_nm, lines.gain)
    offset = np.interp(cube.bands.axis, pair.wavelength_nm, lines.offset)
    return replace(result, gain=gain, offset=offset)
