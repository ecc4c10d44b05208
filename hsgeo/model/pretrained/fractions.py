"""Estimate the fractions of green vegetation, dry vegetation and bare ground."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.errors import BandError
from hsgeo.model.pretrained.inputs import NetworkInput, SensorFamily
from hsgeo.model.pretrained.perceptron import Perceptron, load_network
from hsgeo.model.pretrained.surface import build_surface_ops, select_surfaces
from hsgeo.ops import Chain, Softmax
from hsgeo.runtime.array_types import Array, Indices, PixelBatch

FRACTION_NAMES = ("green_vegetation", "dry_vegetation", "bare")

# The networks learn their error on materials that they were trained on. These margins restore the
# coverage on held-out libraries; the field sites need none.
_UNCERTAINTY_MARGINS = {SensorFamily.HYPERSPECTRAL: 0.025, SensorFamily.MULTISPECTRAL: 0.0}


class CoverEstimate(NamedTuple):
    """The estimates for a batch of pixels.

    Attributes
    ----------
    fractions
        ``(3, pixel)`` in the order of `FRACTION_NAMES`. They sum to 1.
    uncertainty
        The error of the bare fraction, and so of total cover, is below this for 68% of pixels.
    surfaces
        Each pixel's `Surface`. The fractions are meaningless where it hides the land.
    surface_probabilities
        ``(surface, pixel)``.
    """

    fractions: Array
    uncertainty: Array
    surfaces: Array
    surface_probabilities: Array


@dataclass(frozen=True, eq=False)
class CoverEstimator:
    """Maps reflectance at the source's `band_indices`, as ``(band, pixel)``, to a `CoverEstimate`.

    >>> landsat = Bands.from_wavelengths([485, 560, 660, 835, 1650, 2215])
    >>> meadow = np.float32([[0.03, 0.07, 0.04, 0.45, 0.2, 0.09]]).T
    >>> CoverEstimator.from_bands(landsat, "meadow.csv")(meadow).fractions.argmax().item()
    0
    """

    family: SensorFamily
    band_indices: Indices
    input_chain: Chain
    fraction_chain: Chain
    surface_chain: Chain

    @classmethod
    def from_bands(
        cls, bands: Bands, source_name: str, network: Perceptron | None = None
    ) -> CoverEstimator:
        """Return the estimator for `bands`, with the shipped fraction network or with `network`."""
        if bands.wavelength_nm is None:
            raise BandError(
                t"{source_name} has no wavelengths. Set `sensor`, such as `sensor=gf5b` or "
                t"`sensor=landsat8`, or set `wavelengths`."
            )
        network_input = NetworkInput.from_bands(bands)
        if network_input is None or not network_input.supports_cover:
            ranges = bands.select_bands(bands.get_usable_indices()).format_ranges()
            raise BandError(
                t"The usable bands of {source_name} cover {ranges}. Vegetation cover requires a "
                t"spectrum of about 500-2300 nm, or the blue, green, red, NIR and both SWIR bands "
                t"of Landsat or Sentinel-2. For other data, train a model with 'hsgeo train'."
            )
        network = network or load_network(f"{network_input.family}/fractions")
        return cls(
            family=network_input.family,
            band_indices=network_input.band_indices,
            input_chain=Chain(network_input.build_ops()),
            fraction_chain=Chain(network.build_ops(network_input.present_mask)),
            surface_chain=Chain(build_surface_ops(network_input)),
        )

    def __call__(self, batch: PixelBatch) -> CoverEstimate:
        inputs = self.input_chain(batch)
        logits = self.fraction_chain(inputs)
        error_quantile = (1 + np.tanh(logits[3] / 2)) / 2  # the logistic function, without overflow
        probabilities = self.surface_chain(inputs)
        return CoverEstimate(
            fractions=Softmax(3)(logits[:3]),
            uncertainty=error_quantile + _UNCERTAINTY_MARGINS[self.family],
            surfaces=select_surfaces(probabilities),
            surface_probabilities=probabilities,
        )
