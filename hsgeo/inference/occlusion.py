"""Detect cloud, cloud shadow and snow in a scene's windows."""

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from hsgeo.core import sensors
from hsgeo.errors import CalibrationError
from hsgeo.io.raster.cube import Block, Cube
from hsgeo.model.pretrained.surface import Surface, SurfaceClassifier
from hsgeo.model.suitability import require_surface_reflectance
from hsgeo.runtime.array_types import BATCH_PIXELS, Array, Indices, Mask, PixelBatch

OCCLUDING_SURFACES = (Surface.CLOUD, Surface.SNOW, Surface.SHADOW)

# A shoreline has the spectrum of a shadow, and a white roof that of a cloud, but both are narrow.
# A pixel is masked if its window of this radius has as many detections as the corner of a patch.
_RADIUS = 3
_MIN_DETECTIONS = (_RADIUS + 1) ** 2
# Only pixels that are bright and white, or dark in the infrared are classified.
_SCREENING_NM = np.array([480, 860, 1620])
_MIN_BRIGHT_BLUE = 0.2
_MIN_BLUE_RATIO = 0.6
_MAX_SHADOW_REFLECTANCE = 0.25
_MAX_VERY_DARK_REFLECTANCE = 0.12
# Shaded land reflects at least this in the infrared. Darker pixels are water, shaded or not.
_MIN_SHADOW_REFLECTANCE = 0.012


@dataclass(frozen=True, eq=False)
class OcclusionDetector:
    """Finds patches of `surfaces` in `cube`."""

    cube: Cube
    classifier: SurfaceClassifier
    screening_indices: Indices
    surfaces: tuple[Surface, ...]

    @classmethod
    def from_cube(cls, cube: Cube, surfaces: tuple[Surface, ...]) -> OcclusionDetector | None:
        """Return None if `cube` lacks the bands, or does not contain surface reflectance."""
        if (classifier := SurfaceClassifier.from_bands(cube.bands)) is None:
            return None
        try:
            require_surface_reflectance(cube)
        except CalibrationError:
            return None
        clean_indices = sensors.select_clean_bands(cube.bands)
        distance_nm = np.abs(_SCREENING_NM[:, None] - cube.bands.axis[clean_indices])
        light_cube = replace(cube, sample_spectra=cube.sample_spectra[:0])
        return cls(light_cube, classifier, clean_indices[distance_nm.argmin(axis=1)], surfaces)

    @property
    def band_indices(self) -> Indices:
        return np.r_[self.classifier.band_indices, self.screening_indices]

    def __call__(self, block: Block) -> Array:
        """Return each pixel's `Surface` if it is occluded, and otherwise 0."""
        window = block.window
        surfaces, is_very_dark = self._classify_block(block)
        if not surfaces.any():
            return surfaces.ravel()
        detected_mask = np.pad(surfaces > 0, _RADIUS)
        if Surface.SHADOW in self.surfaces:  # within a shadow, these would be mapped as water
            surfaces[is_very_dark & (surfaces == 0)] = Surface.SHADOW
        # A margin costs a read, so it is fetched only beside what may be the edge of a patch.
        counts = _count_detections(detected_mask)
        is_undecided = (surfaces > 0) & (counts > _RADIUS) & (counts < _MIN_DETECTIONS)
        for margin in _list_margins(window, is_undecided):
            if inside := self.cube.grid.clip_window(margin):
                top = inside.row_off - window.row_off + _RADIUS
                left = inside.col_off - window.col_off + _RADIUS
                detections, _ = self._classify_block(
                    self.cube.read_block(inside, self.band_indices)
                )
                detected_mask[top : top + inside.height, left : left + inside.width] = detections
        return (surfaces * (_count_detections(detected_mask) >= _MIN_DETECTIONS)).ravel()

    def _classify_block(self, block: Block) -> tuple[Array, Mask]:
        """Return the detected surfaces as ``(y, x)``, and the mask of very dark land."""
        blue, near_infrared, shortwave = block.compute_spectra(self.screening_indices)
        infrared = np.maximum(near_infrared, shortwave)
        is_shaded_land = (infrared < _MAX_SHADOW_REFLECTANCE) & (
            shortwave > _MIN_SHADOW_REFLECTANCE
        )
        is_white = blue > np.maximum(_MIN_BRIGHT_BLUE, _MIN_BLUE_RATIO * near_infrared)
        candidates = np.flatnonzero(is_white | is_shaded_land)
        surfaces = np.zeros(len(blue), np.uint8)
        for start in range(0, len(candidates), BATCH_PIXELS):
            pixels = candidates[start : start + BATCH_PIXELS]
            surfaces[pixels] = self._classify_batch(
                block.compute_spectra(self.classifier.band_indices, pixels)
            )
        shape = block.window.height, block.window.width
        is_very_dark = is_shaded_land & (infrared < _MAX_VERY_DARK_REFLECTANCE)
        return surfaces.reshape(shape), is_very_dark.reshape(shape)

    def _classify_batch(self, batch: PixelBatch) -> Array:
        surfaces = self.classifier(batch)
        return surfaces * (np.isin(surfaces, self.surfaces) & ~np.isnan(batch.sum(axis=0)))


def _count_detections(padded_mask: Mask) -> Array:
    """Return the number of detections within `_RADIUS` of each inner pixel."""
    counts = padded_mask.astype(np.uint8)
    for _ in range(2):
        length = len(counts) - 2 * _RADIUS
        counts = np.sum([counts[i : i + length] for i in range(2 * _RADIUS + 1)], 0, np.uint8).T
    return counts


def _list_margins(window: Window, pixel_mask: Mask) -> list[Window]:
    """Return the strips around `window` that are within `_RADIUS` of `pixel_mask`."""
    (top, bottom), (left, right) = window.toranges()
    width = window.width + 2 * _RADIUS
    sides = [
        (pixel_mask[:_RADIUS], Window(left - _RADIUS, top - _RADIUS, width, _RADIUS)),
        (pixel_mask[-_RADIUS:], Window(left - _RADIUS, bottom, width, _RADIUS)),
        (pixel_mask[:, :_RADIUS], Window(left - _RADIUS, top, _RADIUS, window.height)),
        (pixel_mask[:, -_RADIUS:], Window(right, top, _RADIUS, window.height)),
    ]
    return [margin for edge_mask, margin in sides if edge_mask.any()]
