"""Add classes for cloud, cloud shadow and snow to any type of map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from hsgeo.core.legend import Legend, MapClass
from hsgeo.inference.layers import Predictor
from hsgeo.inference.map_type import MappedQuantity, MapType, MapWindow, RasterLayout
from hsgeo.inference.occlusion import OCCLUDING_SURFACES, OcclusionDetector
from hsgeo.inference.product_flags import mark_flagged_surfaces
from hsgeo.io.raster.cube import Block, Cube
from hsgeo.io.raster.lattice import SpectraSample
from hsgeo.model.pretrained.surface import SURFACE_CLASSES, Surface, SurfaceClassifier
from hsgeo.model.types import ClassModel, Model, TrainingOrigin
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.options.mapping import CloudMaskOptions
from hsgeo.runtime.array_types import Array, Indices, Mask

# Between nodata and every prediction, so that a mosaic prefers any clear view.
_OCCLUDED_RANK = np.float32(-0.25)
_MIN_GROUND_SWIR_RATIO = 0.75  # of the reflectance at 1650 nm to that at 860 nm
_SURFACE_TERMS = {
    Surface.SHADOW: ("shadow", "影"),
    Surface.CLOUD: ("cloud", "云"),
    Surface.SNOW: ("snow", "雪"),
}


def add_cloud_mask(map_type: MapType, options: CloudMaskOptions) -> MapType:
    """Return `map_type` with a mask for the occluding surfaces that its samples do not include."""
    model = map_type.model
    if model.record.origin is TrainingOrigin.LIBRARY:
        options.refuse_options([CloudMaskOptions], t"Cloud is a class of a map without samples.")
        return map_type
    sampled_surfaces = _find_sampled_surfaces(model)
    surfaces = tuple(surface for surface in OCCLUDING_SURFACES if surface not in sampled_surfaces)
    return MaskedMapType(map_type, surfaces) if options.cloud_mask and surfaces else map_type


def _find_sampled_surfaces(model: Model) -> set[int]:
    """Return the surfaces that a class is named after, or that its mean spectrum resembles."""
    if not isinstance(model, ClassModel):
        return set()
    names = [entry.name.casefold() for entry in model.legend.classes if entry.is_unobserved]
    surfaces: set[int] = set()
    for name in names:
        # "cloud shadow" is a shadow, so the first match in this order counts.
        for surface, terms in _SURFACE_TERMS.items():
            if any(term in name for term in terms):
                surfaces.add(surface)
                break
    means = model.class_means
    if means and (classifier := SurfaceClassifier.from_bands(means.bands)):
        mean_surfaces = classifier(means.spectra.T[classifier.band_indices].astype(np.float32))
        # The mean of a water class, with its shores, can resemble a shadow. So can dark rock.
        keep_mask = (mean_surfaces != Surface.SHADOW) | _is_flat_in_infrared(means)
        surfaces |= set(mean_surfaces[keep_mask].tolist())
    return surfaces


def _is_flat_in_infrared(means: SpectraSample) -> Mask:
    """Return which classes reflect shortwave infrared as ground does, unlike water and shade."""
    wavelength_nm = means.bands.axis
    near, shortwave = (np.abs(wavelength_nm - center_nm).argmin() for center_nm in (860, 1650))
    ratio_mask = means.spectra[:, shortwave] >= _MIN_GROUND_SWIR_RATIO * means.spectra[:, near]
    return np.asarray(ratio_mask & (wavelength_nm[shortwave] > 1500))


@dataclass(frozen=True, eq=False)
class _MaskedPredictor:
    """Treats occluded pixels as nodata, and appends a layer with their `Surface`."""

    inner: Predictor
    detector: OcclusionDetector | None
    surfaces: tuple[Surface, ...]

    @property
    def band_indices(self) -> Indices:
        indices = self.inner.band_indices
        return np.r_[indices, self.detector.band_indices] if self.detector else indices

    @property
    def fill_values(self) -> Array:
        values = self.inner.fill_values
        return np.append(values, np.zeros(1, values.dtype))

    def __call__(self, block: Block, layers: Array) -> None:
        self.inner(block, layers[:-1])
        if self.detector and (surfaces := self.detector(block)).any():
            np.copyto(layers[:-1], self.inner.fill_values[:, None], where=surfaces > 0)
            layers[-1] = surfaces
        mark_flagged_surfaces(block, layers[-1], self.surfaces)

    def rank_pixels(self, layers: Array) -> Array:
        index = len(self.inner.fill_values)  # any layers of color follow it
        return np.where(layers[index] > 0, _OCCLUDED_RANK, self.inner.rank_pixels(layers[:index]))


@dataclass(frozen=True, eq=False)
class MaskedMapType:
    """The map of `inner`, in which `surfaces` have no values, and have classes of their own."""

    inner: MapType
    surfaces: tuple[Surface, ...]

    @property
    def model(self) -> Model:
        return self.inner.model

    @property
    def halo(self) -> int:
        return self.inner.halo

    @property
    def rasters(self) -> list[RasterLayout]:
        return [
            replace(layout, legend=self._extend_legend(layout.legend)) if layout.legend else layout
            for layout in self.inner.rasters
        ]

    @property
    def legends(self) -> list[Legend]:
        return [self._extend_legend(legend) for legend in self.inner.legends]

    @property
    def quantities(self) -> Sequence[MappedQuantity]:
        return self.inner.quantities

    @cached_property
    def mask_classes(self) -> dict[Surface, MapClass]:
        """The class of each surface, with its usual code unless a legend already uses that."""
        used_codes = {code for legend in self.inner.legends for code in legend.codes}
        usual_codes = {SURFACE_CLASSES[surface].code for surface in self.surfaces}
        spare_codes = (code for code in count(1) if code not in used_codes | usual_codes)
        classes = {surface: SURFACE_CLASSES[surface] for surface in self.surfaces}
        return {
            surface: replace(entry, code=next(spare_codes)) if entry.code in used_codes else entry
            for surface, entry in classes.items()
        }

    def create_predictor(
        self, cube: Cube, build_transform: Callable[[], SceneTransform]
    ) -> _MaskedPredictor:
        predictor = self.inner.create_predictor(cube, build_transform)
        detector = OcclusionDetector.from_cube(cube, self.surfaces)
        return _MaskedPredictor(predictor, detector, self.surfaces)

    def postprocess_layers(self, layers: Array) -> MapWindow:
        window, surfaces = self.inner.postprocess_layers(layers[:-1]), layers[-1]
        if not surfaces.any():
            return window
        rasters = zip(window.rasters, self.inner.rasters, strict=True)
        class_rasters = [raster for raster, layout in rasters if layout.legend]
        for surface, map_class in self.mask_classes.items():
            for codes in (window.codes, *class_rasters):
                codes[:, surfaces == surface] = map_class.code
        return window

    def _extend_legend(self, legend: Legend) -> Legend:
        return replace(legend, classes=(*legend.classes, *self.mask_classes.values()))
