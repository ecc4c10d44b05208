"""The conversion of one scene's or one table's spectra to the bands of a model."""

from dataclasses import dataclass
from functools import cached_property

from hsgeo.ops.base import Op
from hsgeo.ops.chain import Chain
from hsgeo.runtime.array_types import Array, Indices, PixelBatch


@dataclass(frozen=True, eq=False)
class SceneTransform:
    """The source's `band_indices` to read, and the `ops` that convert them to the target bands.

    `resampled_count` is the number of target bands that are resampled from adjacent bands.
    """

    band_indices: Indices
    ops: tuple[Op, ...] = ()
    resampled_count: int = 0

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        """Convert a ``(band, pixel)`` batch that contains only the bands at `band_indices`."""
        return self._chain(batch)

    def transform_table(self, spectra: Array) -> Array:
        """Convert ``(sample, band)`` spectra that contain all bands of the source."""
        return self._chain.transform_table(spectra[:, self.band_indices])

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self.ops)
