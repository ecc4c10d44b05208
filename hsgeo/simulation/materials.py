"""Pure materials, as distributions fitted to spectral libraries.

``tools/make_materials.py`` fits them, and credits the libraries.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hsgeo.runtime.array_types import Array

WAVELENGTH_NM = np.arange(400.0, 2451, 10)
MATERIALS_PATH = Path(__file__).with_name("materials.npz")

# Added before the logarithm, to limit the noise in dark bands.
LOG_OFFSET = 0.02
_MAX_Z_SCORE = 2.5


@dataclass(frozen=True, eq=False)
class Material:
    """A mixture of Gaussians in ``log(reflectance + LOG_OFFSET)``, at `WAVELENGTH_NM`.

    Attributes
    ----------
    shares, means
        The component weights as ``(component,)``, and means as ``(component, band)``.
    spreads
        ``(component, axis, band)``: one standard deviation along each principal axis.
    """

    shares: Array
    means: Array
    spreads: Array

    def draw_spectra(self, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` reflectance spectra, as ``(sample, band)``."""
        components = rng.choice(len(self.shares), count, p=self.shares / self.shares.sum())
        scores = rng.normal(size=(count, self.spreads.shape[1])).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        log_spectra = self.means[components].astype(float)
        for index, spread in enumerate(self.spreads):
            log_spectra[components == index] += scores[components == index] @ spread
        return (np.exp(log_spectra) - LOG_OFFSET).clip(0, 0.97)


Materials = Mapping[str, Material]


@cache
def load_materials() -> Materials:
    """Load the materials that are distributed with hsgeo."""
    with np.load(MATERIALS_PATH) as arrays:
        names = {key.partition("/")[0] for key in arrays}
        fields = "shares", "means", "spreads"
        return {name: Material(*(arrays[f"{name}/{field}"] for field in fields)) for name in names}
