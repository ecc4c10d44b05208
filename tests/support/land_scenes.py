"""A small simulated scene of soil, vegetation and water, and a reader of whole scenes."""

import numpy as np

from hsgeo.io.raster.cube import open_file
from hsgeo.options.scenes import SceneOptions

WAVELENGTH_NM = np.linspace(420, 2400, 60).round(1)


def make_land_scene(height=40, width=48, seed=0):
    """Return reflectance as ``(band, y, x)``, with water in the last 5 rows of 10 columns."""
    rng = np.random.default_rng(seed)
    knots_nm = [400, 550, 680, 760, 1100, 1450, 1650, 1950, 2200, 2400]
    soil, vegetation, water = (
        np.interp(WAVELENGTH_NM, knots_nm, values)[:, None, None]
        for values in (
            [0.1, 0.2, 0.28, 0.31, 0.38, 0.37, 0.44, 0.38, 0.4, 0.34],
            [0.03, 0.08, 0.04, 0.4, 0.44, 0.12, 0.24, 0.05, 0.12, 0.05],
            [0.05, 0.06, 0.04, 0.02, 0.015, 0.012, 0.012, 0.012, 0.012, 0.012],
        )
    )
    cover = rng.beta(0.7, 0.7, (height, width))
    scene = (cover * vegetation + (1 - cover) * soil) * rng.uniform(0.85, 1.15, cover.shape)
    scene[:, -5:, -10:] = water
    return np.float32(scene + rng.normal(0, 0.001, scene.shape))


def read_reflectance(path, max_chunk_bytes=None, **options):
    """Return a scene as hsgeo reads it, as ``(band, y, x)`` with NaN for missing values."""
    cube = open_file(path, SceneOptions(**options))
    bands = np.arange(len(cube.bands))
    values = np.empty((len(bands), cube.grid.height, cube.grid.width), np.float32)
    for window in cube.list_chunks(max_chunk_bytes):
        spectra = cube.read_block(window, bands).compute_spectra(bands)
        values[:, *window.toslices()] = spectra.reshape(-1, window.height, window.width)
    return values
