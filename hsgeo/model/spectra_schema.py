"""The stored form of the spectra that a model keeps from its training data (format 2)."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from rasterio import Affine
from rasterio.crs import CRS

from hsgeo.core.grid import Grid
from hsgeo.io.raster.lattice import LatticeSample, SpectraSample
from hsgeo.model.band_schema import StoredBands
from hsgeo.ops.base import require_array, require_condition
from hsgeo.runtime.array_types import Array

_Size = Annotated[int, Meta(gt=0, lt=2**31)]


class StoredLattice(Struct, forbid_unknown_fields=True):
    height: _Size
    width: _Size
    transform: tuple[float, float, float, float, float, float]
    crs: str | None
    pixels: str
    digest: str


class StoredSpectra(Struct, forbid_unknown_fields=True):
    bands: StoredBands
    spectra: str
    lattice: StoredLattice | None

    @classmethod
    def from_sample(cls, sample: SpectraSample, write_array: Callable[[Array], str]) -> Self:
        lattice = None
        if isinstance(sample, LatticeSample):
            grid = sample.grid
            lattice = StoredLattice(
                height=int(grid.height),
                width=int(grid.width),
                transform=tuple(grid.transform)[:6],
                crs=grid.crs.to_wkt() if grid.crs else None,
                pixels=write_array(sample.pixels),
                digest=sample.digest,
            )
        bands = StoredBands.from_bands(sample.bands, int(sample.bands.number.max()))
        return cls(bands=bands, spectra=write_array(sample.spectra), lattice=lattice)

    def to_sample(self, read_array: Callable[[str], Array]) -> SpectraSample:
        bands, spectra = self.bands.to_bands(), read_array(self.spectra)
        require_array(spectra, np.float16 if self.lattice else np.float32, None, len(bands))
        require_condition(len(spectra) > 1, "several training spectra")
        if (lattice := self.lattice) is None:
            return SpectraSample(bands, spectra)
        pixels = read_array(lattice.pixels)
        require_array(pixels, np.int32, len(spectra), 2)
        crs = CRS.from_wkt(lattice.crs) if lattice.crs else None
        grid = Grid(lattice.height, lattice.width, Affine(*lattice.transform), crs)
        return LatticeSample(bands, spectra, grid, pixels, lattice.digest)
