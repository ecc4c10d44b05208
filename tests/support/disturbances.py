"""Copies of a scene with simulated haze, gain errors, change and missing bands."""

from dataclasses import dataclass, replace

import numpy as np
import rasterio
from rasterio import Affine

from tests.support.files import write_raster


@dataclass(frozen=True)
class SceneValues:
    """Reflectance as ``(band, y, x)`` with NaN for nodata, and its ``(band, 1, 1)`` wavelengths."""

    values: np.ndarray
    wavelength_nm: np.ndarray
    crs: object
    transform: Affine

    @classmethod
    def from_path(cls, path):
        with rasterio.open(path) as dataset:
            stored = dataset.read(masked=True).astype(np.float32).filled(np.nan)
            wavelength_nm = [float(dataset.tags(band)["wavelength"]) for band in dataset.indexes]
            values = stored * np.reshape(dataset.scales, (-1, 1, 1))
            return cls(
                values, np.reshape(wavelength_nm, (-1, 1, 1)), dataset.crs, dataset.transform
            )

    def add_haze(self, amplitude=0.03, exponent=1.3, gain=0.95, seed=0):
        """Add path reflectance, and a random gain error of 1.5% in each band."""
        gains = gain * np.random.default_rng(seed).normal(1, 0.015, self.wavelength_nm.shape)
        haze = amplitude * (self.wavelength_nm / 550) ** -exponent
        return replace(self, values=self.values * gains + haze)

    def expose_soil(self, fraction):
        """Replace `fraction`, a number or an image, of each pixel with bare soil."""
        soil = np.interp(
            self.wavelength_nm, [400, 700, 1300, 1700, 2500], [0.07, 0.22, 0.34, 0.37, 0.27]
        )
        return replace(self, values=self.values + fraction * (soil - self.values))

    def replace_ground(self, mask, seed=0):
        """Replace the pixels in `mask` with random other pixels."""
        values, valid_mask = self.values.copy(), np.isfinite(self.values).any(axis=0)
        pool = self.values[:, valid_mask]
        indices = np.random.default_rng(seed).integers(
            pool.shape[1], size=np.sum(mask & valid_mask)
        )
        values[:, mask & valid_mask] = pool[:, indices]
        return replace(self, values=values)

    def crop_window(self, top, left, height, width):
        values = self.values[:, top : top + height, left : left + width]
        return replace(
            self, values=values, transform=self.transform @ Affine.translation(left, top)
        )

    def shift_footprint(self):
        return replace(self, transform=self.transform @ Affine.translation(3000, 0))

    def drop_ranges(self, *ranges_nm):
        centers = self.wavelength_nm.ravel()
        keep_mask = ~np.any([(centers >= low) & (centers <= high) for low, high in ranges_nm], 0)
        return replace(
            self, values=self.values[keep_mask], wavelength_nm=self.wavelength_nm[keep_mask]
        )

    def compute_ndvi(self):
        red, infrared = (self.values[np.abs(self.wavelength_nm - nm).argmin()] for nm in (660, 840))
        return (infrared - red) / np.maximum(infrared + red, 0.01)

    def write_scene(self, path):
        profile = {"crs": self.crs, "transform": self.transform, "nodata": np.nan}
        return write_raster(
            path, self.values.astype(np.float32), self.wavelength_nm.ravel(), **profile
        )
