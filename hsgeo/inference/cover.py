"""Map the fractions of vegetation cover, or their grades."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsgeo.core.legend import Legend
from hsgeo.inference.classification import CONFIDENCE_LAYOUT
from hsgeo.inference.map_type import MappedQuantity, MapWindow, RasterLayout
from hsgeo.inference.product_flags import mark_flagged_surfaces
from hsgeo.io.raster.cube import Block, Cube, to_slice
from hsgeo.model.pretrained.fractions import FRACTION_NAMES, CoverEstimator
from hsgeo.model.pretrained.grades import CoverModel
from hsgeo.model.pretrained.surface import Surface, find_visible_land
from hsgeo.model.suitability import require_surface_reflectance
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime.array_types import Array, Indices

BAND_NAMES = (*FRACTION_NAMES, "uncertainty")
# The conventional display: bare in red, green vegetation in green, and dry vegetation in blue.
COMPOSITE_BAND_NUMBERS = (3, 1, 2)

# The prediction layers start with the four of BAND_NAMES.
_GREEN, _DRY, _BARE, _UNCERTAINTY, _SURFACE, _SURFACE_PROBABILITY = range(6)
_LAYER_COUNT = 6
# Multiples of a power of two have exact sums, and a file of them is half the size.
_STEPS_PER_UNIT = 1024


@dataclass(frozen=True, eq=False)
class CoverPredictor:
    """Predicts each pixel's fractions, their uncertainty and its surface type."""

    estimator: CoverEstimator

    @property
    def band_indices(self) -> Indices:
        return self.estimator.band_indices

    @property
    def fill_values(self) -> Array:
        return np.full(_LAYER_COUNT, np.nan, np.float32)

    def __call__(self, block: Block, layers: Array) -> None:
        for pixels, spectra in block.iter_batches(self.band_indices):
            estimate = self.estimator(spectra)
            columns = to_slice(pixels)
            green, _, bare = estimate.fractions
            green, total_cover = _quantize(green), _quantize(1 - bare)
            layers[_GREEN, columns] = green
            layers[_DRY, columns] = np.maximum(total_cover - green, 0)
            layers[_BARE, columns] = 1 - total_cover
            layers[_UNCERTAINTY, columns] = _quantize(estimate.uncertainty)
            layers[_SURFACE, columns] = estimate.surfaces
            layers[_SURFACE_PROBABILITY, columns] = estimate.surface_probabilities.max(axis=0)
        mark_flagged_surfaces(block, layers[_SURFACE], tuple(Surface))

    @staticmethod
    def rank_pixels(layers: Array) -> Array:
        """Rank land by lower uncertainty, then water, then cloud and the other hidden surfaces."""
        surfaces = layers[_SURFACE]
        conditions = [np.isnan(surfaces), find_visible_land(surfaces), surfaces == Surface.WATER]
        return np.select(conditions, [-1, 3 - layers[_UNCERTAINTY], 1], 0.5)


@dataclass(frozen=True, eq=False)
class _CoverMapBase:
    """What maps of fractions and of grades have in common: both count the areas of the grades."""

    model: CoverModel
    extrapolate: bool
    halo = 0

    @property
    def legends(self) -> list[Legend]:
        return [self.model.build_legend(self.extrapolate)]

    def create_predictor(
        self, cube: Cube, build_transform: Callable[[], SceneTransform]
    ) -> CoverPredictor:
        estimator = CoverEstimator.from_bands(cube.bands, cube.name)
        require_surface_reflectance(cube)
        return CoverPredictor(estimator)

    def _get_surfaces(self, layers: Array) -> Array:
        surfaces = np.fmax(layers[_SURFACE], 0).astype(np.uint8)  # nodata becomes LAND
        if self.extrapolate:
            surfaces[surfaces == Surface.UNRECOGNIZED] = Surface.LAND
        return surfaces

    def _assign_codes(self, layers: Array, surfaces: Array) -> Array:
        codes = self.model.assign_codes(1 - layers[_BARE], surfaces)
        codes[np.isnan(layers[_SURFACE])] = self.model.legend.nodata
        return codes[None]


@dataclass(frozen=True, eq=False)
class FractionMapType(_CoverMapBase):
    """A map with the bands of `BAND_NAMES`, which are NaN where no land is visible."""

    @property
    def rasters(self) -> list[RasterLayout]:
        return [RasterLayout("float32", np.nan, BAND_NAMES)]

    @property
    def quantities(self) -> list[MappedQuantity]:
        return [MappedQuantity(name, "", index, 0, 0.0) for index, name in enumerate(BAND_NAMES)]

    def postprocess_layers(self, layers: Array) -> MapWindow:
        surfaces = self._get_surfaces(layers)
        bands = np.where(find_visible_land(surfaces), layers[: len(BAND_NAMES)], np.float32(np.nan))
        return MapWindow([bands], self._assign_codes(layers, surfaces))


@dataclass(frozen=True, eq=False)
class GradeMapType(_CoverMapBase):
    """A map of class codes and, `with_confidence`, a raster of their probabilities."""

    with_confidence: bool

    @property
    def rasters(self) -> list[RasterLayout]:
        (legend,) = self.legends
        layout = RasterLayout(legend.dtype, legend.nodata, ["class"], legend=legend)
        return [layout, CONFIDENCE_LAYOUT] if self.with_confidence else [layout]

    @property
    def quantities(self) -> list[MappedQuantity]:
        return []

    def postprocess_layers(self, layers: Array) -> MapWindow:
        surfaces = self._get_surfaces(layers)
        codes = self._assign_codes(layers, surfaces)
        if not self.with_confidence:
            return MapWindow([codes], codes)
        grade_probability = self.compute_class_probability(layers, codes[0])
        confidence = np.select(
            [surfaces == Surface.LAND, surfaces != Surface.UNRECOGNIZED],
            [grade_probability, layers[_SURFACE_PROBABILITY]],
            np.float32(np.nan),
        )
        return MapWindow([codes, confidence[None]], codes)

    def compute_class_probability(self, layers: Array, codes: Array) -> Array:
        """Return the probability of the grade in `codes`, or NaN where the pixel is not graded."""
        probability = self.model.compute_grade_probability(
            1 - layers[_BARE], layers[_UNCERTAINTY], codes
        )
        return np.where(self._get_surfaces(layers) == Surface.LAND, probability, np.float32(np.nan))


def _quantize(values: Array) -> Array:
    return np.rint(values * _STEPS_PER_UNIT) / _STEPS_PER_UNIT
