"""A simulated GF-5B scene of the desertification paper's seven land cover classes."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.core.legend import DESERTIFICATION_LEGEND
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.geotiff import write_band_metadata, write_geotiff
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array
from hsgeo.simulation.materials import WAVELENGTH_NM, load_materials
from hsgeo.simulation.mixtures import Mixer

TARGET_FIELD = "cover"

_SCALE_FACTOR = 10_000
_NOISE_STD = 0.006
_STRIP_ROW_COUNT = 8
_WAVE_COUNT = 24
_COMPONENT_COUNT = 4
# One district varies less than the spectral libraries, which are global.
_COMPONENT_SCORE_STD = 0.1


def compute_class_spectra(wavelength_nm: Array) -> Array:
    """Return each class's mean reflectance as ``(class, band)``, in legend order."""
    means, _ = _compute_class_statistics()
    return np.array([np.interp(wavelength_nm, WAVELENGTH_NM, mean) for mean in means])


@cache
def _compute_class_statistics() -> tuple[Array, Array]:
    """Return the class means, and the principal components of the within-class variation."""
    mixer = Mixer(load_materials(), 600, np.random.default_rng(0))
    pixels = np.array([mixer.draw_class_spectra(name) for name in DESERTIFICATION_LEGEND.names])
    residuals = (pixels - pixels.mean(axis=1, keepdims=True)).reshape(-1, len(WAVELENGTH_NM))
    variances, eigenvectors = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    components = (eigenvectors * np.sign(eigenvectors[0]) * np.sqrt(variances.clip(0))).T
    return pixels.mean(axis=1), components[-_COMPONENT_COUNT:]


@dataclass(frozen=True)
class Landscape:
    """Dunes, grassland and salt pans on `size` x `size` pixels, generated window by window."""

    size: int
    seed: int = 0

    @property
    def grid(self) -> Grid:
        """A grid of 30 m pixels in the Horqin Sandy Land."""
        transform = Affine(30, 0, 690_000, 0, -30, 4_780_000)
        return Grid(self.size, self.size, transform, CRS.from_epsg(32650))

    def compute_class_fractions(self, row: Array, column: Array) -> Array:
        """Return each class's area fraction in these pixels, as ``(pixel, class)``."""
        height, dryness, whiteness = (
            self._evaluate_field(index, row, column) for index in range(3)
        )
        pan = -height - 0.75
        upland = height + 0.75
        logits = np.stack(
            [
                np.minimum(upland, -dryness - 0.6),
                np.minimum.reduce([upland, dryness - 0.3, 0.4 - whiteness]),
                np.minimum.reduce([upland, dryness - 0.3, whiteness - 0.4]),
                np.minimum(pan - 0.4, 0.85 - pan),
                pan - 0.85,
                np.minimum(pan, 0.4 - pan),
                np.minimum.reduce([upland, dryness + 0.6, 0.3 - dryness]),
            ],
            axis=1,
        )
        weights = np.exp(9 * (logits - logits.max(axis=1, keepdims=True)))
        return weights / weights.sum(axis=1, keepdims=True)

    def simulate_window(self, window: Window) -> Array:
        """Return reflectance x 10000 as ``(band, y, x)``, with random illumination and noise."""
        rng = np.random.default_rng([self.seed, window.row_off])
        row, column = (axis.ravel() for axis in np.mgrid[window.toslices()])
        illumination = (
            1 + 0.04 * self._evaluate_field(3, row, column) + rng.normal(0, 0.03, len(row))
        )
        means = compute_class_spectra(GF5B.axis)
        _, components = _compute_class_statistics()
        basis = np.r_[
            means, [np.interp(GF5B.axis, WAVELENGTH_NM, component) for component in components]
        ]
        fractions = self.compute_class_fractions(row, column) * rng.lognormal(
            0, 0.25, (len(row), len(means))
        )
        fractions *= (illumination / fractions.sum(axis=1))[:, None]
        scores = rng.normal(0, _COMPONENT_SCORE_STD, (len(row), _COMPONENT_COUNT))
        coefficients = np.c_[fractions, scores].astype(np.float32)
        spectra = np.einsum("pc,cb->bp", coefficients, basis.astype(np.float32))
        noise = np.full(len(GF5B), 15 * _NOISE_STD, np.float32)  # in the noisy bands
        noise[select_clean_bands(GF5B)] = _NOISE_STD
        spectra += noise[:, None] * rng.standard_normal(spectra.shape, np.float32)
        return (spectra * _SCALE_FACTOR).astype(np.int16).reshape(-1, window.height, window.width)

    def sample_points(self, count: int) -> Any:
        """Return a GeoDataFrame of up to `count` pixel centers, balanced between the classes."""
        import geopandas as gpd

        rng = np.random.default_rng(self.seed)
        pixels = rng.choice(self.size**2, min(self.size**2, 60 * count), replace=False)
        row, column = np.divmod(pixels, self.size)
        labels = self.compute_class_fractions(row, column).argmax(axis=1)
        rank_in_class = np.empty(len(labels), int)
        for label in np.unique(labels):
            rank_in_class[labels == label] = np.arange(np.sum(labels == label))
        selected = np.argsort(rank_in_class, kind="stable")[:count]
        x, y = self.grid.to_map(row[selected] + 0.5, column[selected] + 0.5)
        names = np.array(DESERTIFICATION_LEGEND.names)[labels[selected]]
        return gpd.GeoDataFrame(
            {TARGET_FIELD: names}, geometry=gpd.points_from_xy(x, y), crs=self.grid.crs
        )

    def write_scene(self, path: Path, workers: int | None = None, interleave: str = "band") -> None:
        """Write the scene as an int16 GeoTIFF."""
        creation_options = {"count": len(GF5B), "interleave": interleave}
        with write_geotiff(path, self.grid, "int16", -32768, **creation_options) as dataset:
            write_band_metadata(dataset, GF5B)
            dataset.scales = [1 / _SCALE_FACTOR] * len(GF5B)
            dataset.update_tags(**{SIMULATED_TAG: "a simulated GF-5B scene, not an observation"})

            def write_window(window: Window, counts: Array) -> None:
                dataset.write(counts, window=window)

            strips = self.grid.split_into_windows(_STRIP_ROW_COUNT, self.size)
            parallel.stream_results(
                t"Simulating", self.simulate_window, strips, write_window, workers
            )

    def _evaluate_field(self, field_index: int, row: Array, column: Array) -> Array:
        """Evaluate a smooth random field of unit variance: sinusoids weighted by their period."""
        rng = np.random.default_rng([self.seed, field_index, 0])
        periods = min(self.size, 500) * np.geomspace(0.9, 0.05, _WAVE_COUNT)
        angle, phase = rng.uniform(0, 2 * np.pi, (2, _WAVE_COUNT))
        distances = np.outer(row, np.sin(angle)) + np.outer(column, np.cos(angle))
        waves = np.sin((2 * np.pi * distances / periods + phase).astype(np.float32))
        return (waves * periods).sum(axis=1) * np.sqrt(2 / np.sum(periods**2))
