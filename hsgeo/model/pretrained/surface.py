"""Detect water, cloud, snow, shadow, built surfaces and salt crust in single spectra."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.legend import DESERTIFICATION_LEGEND, MapClass
from hsgeo.model.pretrained.inputs import NetworkInput
from hsgeo.model.pretrained.perceptron import load_network
from hsgeo.ops import Chain, Op, Softmax
from hsgeo.runtime.array_types import Array, Indices, Mask, PixelBatch
from hsgeo.runtime.jit import compile_kernel


class Surface(IntEnum):
    """The networks' outputs, in order. From `WATER` to `UNRECOGNIZED`, no land is visible."""

    LAND = 0
    WATER = 1
    CLOUD = 2
    SNOW = 3
    SHADOW = 4
    UNRECOGNIZED = 5
    BUILT = 6
    SALT = 7


SURFACE_CLASSES = {
    Surface.SALT: next(c for c in DESERTIFICATION_LEGEND.classes if c.name == "salt crust"),
    Surface.WATER: MapClass(8, "water", "#2b6cd4", (), ("水体", "水域")),
    Surface.BUILT: MapClass(10, "built surface", "#8d8d8d", (), ("建设用地",)),
    Surface.CLOUD: MapClass(11, "cloud", "#ffffff", (), ("云",)),
    Surface.SNOW: MapClass(12, "snow", "#c9ecf8", (), ("雪", "积雪")),
    Surface.SHADOW: MapClass(13, "shadow", "#1d2433", (), ("阴影",)),
}

# A pixel is land unless the evidence is strong. The first limit is for the sum of the types that
# hide the land, since dark water and deep shadow share their probability.
MIN_HIDDEN_PROBABILITY = 0.7
_MIN_BUILT_PROBABILITY = 0.9
_MIN_SALT_PROBABILITY = 0.97


@dataclass(frozen=True, eq=False)
class SurfaceClassifier:
    """Maps reflectance at the source's `band_indices`, as ``(band, pixel)``, to `Surface` values.

    >>> classifier = SurfaceClassifier.from_bands(
    ...     Bands.from_wavelengths([485, 560, 660, 835, 1650, 2215])
    ... )
    >>> lake, dune = [0.04, 0.05, 0.03, 0.01, 0.0, 0.0], [0.2, 0.3, 0.4, 0.47, 0.58, 0.55]
    >>> [Surface(value).name for value in classifier(np.float32([lake, dune]).T)]
    ['WATER', 'LAND']
    """

    band_indices: Indices
    probabilities: Chain

    @classmethod
    def from_bands(cls, bands: Bands) -> SurfaceClassifier | None:
        """Return the classifier for surface reflectance in `bands`, or None if they are too few."""
        network_input = NetworkInput.from_bands(bands)
        if network_input is None or not network_input.supports_surface_types:
            return None
        ops = [*network_input.build_ops(), *build_surface_ops(network_input)]
        return cls(network_input.band_indices, Chain(ops))

    def __call__(self, batch: PixelBatch) -> Array:
        return select_surfaces(self.probabilities(batch))


def build_surface_ops(network_input: NetworkInput) -> list[Op]:
    """Return the ops that map the networks' input to the probability of each `Surface`."""
    network = load_network(f"{network_input.family}/surface")
    return [*network.build_ops(network_input.present_mask), Softmax(len(Surface))]


def find_visible_land(surfaces: Array) -> Mask:
    """Return where the `Surface` values show land, which then has fractions of cover."""
    return (surfaces < Surface.WATER.value) | (surfaces > Surface.UNRECOGNIZED.value)


@compile_kernel
def select_surfaces(probabilities: PixelBatch) -> Array:
    """Return each pixel's `Surface` value, from ``(surface, pixel)`` `probabilities`."""
    surfaces = np.zeros(probabilities.shape[1], np.uint8)
    for pixel in range(len(surfaces)):
        if probabilities[Surface.LAND.value, pixel] > 0.5:
            continue
        # Array methods would make the cached kernel import SciPy, through numba.
        total, likeliest = np.float32(0), Surface.WATER.value
        for surface in range(Surface.WATER.value, Surface.UNRECOGNIZED.value + 1):
            total += probabilities[surface, pixel]
            if probabilities[surface, pixel] > probabilities[likeliest, pixel]:
                likeliest = surface
        if total > MIN_HIDDEN_PROBABILITY:
            surfaces[pixel] = likeliest
        elif probabilities[Surface.BUILT.value, pixel] > _MIN_BUILT_PROBABILITY:
            surfaces[pixel] = Surface.BUILT.value
        elif probabilities[Surface.SALT.value, pixel] > _MIN_SALT_PROBABILITY:
            surfaces[pixel] = Surface.SALT.value
    return surfaces
