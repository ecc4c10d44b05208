"""The neighborhood of each sample, for validating the smoothing of class maps."""

from dataclasses import dataclass, replace

import numpy as np

from hsgeo.ops import Banded, Chain, Op, simplify_ops
from hsgeo.ops.smoothing import RADIUS, GaussianSmoothing
from hsgeo.runtime.array_types import Array, Indices, Mask

OFFSETS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1)
_CENTER_INDEX = OFFSETS.shape[1] // 2
# Neighbor indices of pixels without a spectrum. Smoothing crosses only those not sampled.
NODATA_INDEX = -1
UNSAMPLED_INDEX = -2

_MAX_CHUNK_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Unlabeled scene spectra around each sample.

    Attributes
    ----------
    spectra
        ``(pixel, band)``, to which `ops` are still to be applied.
    neighbor_indices
        ``(sample, offset)``: the row of `spectra` at each of `OFFSETS` from a sample, if any.
    sampling_fraction
        The probability that a neighbor was retained, if they were subsampled to limit memory.
    """

    spectra: Array
    neighbor_indices: Indices
    sampling_fraction: float = 1.0
    ops: tuple[Op, ...] = ()

    def select_samples(self, selection: Mask | Indices) -> Neighborhood:
        """Return the neighborhoods of the samples in `selection`."""
        return replace(self, neighbor_indices=self.neighbor_indices[selection])

    def append_ops(self, ops: tuple[Op, ...]) -> Neighborhood:
        """Return a copy with `ops` appended to the pending ops."""
        return replace(self, ops=(*self.ops, *ops))

    @property
    def center_indices(self) -> Indices:
        """The row of `spectra` for each sample's center pixel."""
        return self.neighbor_indices[:, _CENTER_INDEX]

    def classify_pixels(self, model: tuple[Op, ...]) -> Array:
        """Return ``(pixel, class)`` probabilities, with zeros for pixels in no neighborhood."""
        pixel_probabilities = np.zeros((len(self.spectra), model[-1].n_out), np.float32)
        pixels = np.flatnonzero(np.bincount(self.neighbor_indices[self.neighbor_indices >= 0]))
        required_bands, ops = simplify_ops((*self.ops, *model))
        chain = Chain([Banded.from_selection(required_bands, self.spectra.shape[1]), *ops])
        for chunk in np.array_split(pixels, len(pixels) // _MAX_CHUNK_PIXELS + 1):
            pixel_probabilities[chunk] = chain.transform_table(self.spectra[chunk])
        return pixel_probabilities

    def smooth_probabilities(
        self, sample_probabilities: Array, pixel_probabilities: Array, sigma: float
    ) -> Array:
        """Return `sample_probabilities`, smoothed with the neighbors' `pixel_probabilities`."""
        valid_masks = (self.neighbor_indices != NODATA_INDEX).reshape(-1, *[2 * RADIUS + 1] * 2)
        weights = GaussianSmoothing(sigma).compute_center_weights(valid_masks)
        weights = weights.reshape(self.neighbor_indices.shape) / self.sampling_fraction
        weights[self.neighbor_indices < 0] = 0
        weights[:, _CENTER_INDEX] = 0
        total = sample_probabilities.astype(float)
        for offset in np.flatnonzero(weights.max(axis=0, initial=0) > 1e-6):
            pixels = self.neighbor_indices[:, offset].clip(0)
            total += weights[:, offset, None] * pixel_probabilities[pixels]
        return total / total.sum(axis=1, keepdims=True)
