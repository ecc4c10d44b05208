"""Map contents, with their intervals, grades and statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.bare_soil import BareSoilLimits, BareSoilMask
from hsgeo.core.grades import build_grade_legend
from hsgeo.core.legend import Legend
from hsgeo.inference.device import choose_batch_size
from hsgeo.inference.map_type import MappedQuantity, MapWindow, RasterLayout
from hsgeo.io.raster.cube import Block, Cube, to_slice
from hsgeo.messages import get_logger
from hsgeo.model.content_limits import clip_negative_values, find_out_of_range
from hsgeo.model.types import ContentModel
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime.array_types import Array, Indices

log = get_logger(__name__)

GRADES_SIDECAR = "{stem}.grades.tif"

# Indices into the prediction layers. The last is followed by the values of the other targets.
_NOVELTY_LAYER, _MASK_LAYER, _VALUE_LAYER = range(3)
# Removing a few masked pixels from a batch takes longer than predicting them.
_MAX_COMPRESSED_FRACTION = 0.85


@dataclass(frozen=True)
class PredictionSettings:
    """The prediction intervals' `level`, each target's grade `breaks`, and the bare-soil limits.

    A single target's grades may have `names`, and be written `with_grade_raster`.
    """

    level: float
    breaks: Sequence[Sequence[float]]
    bare_soil: BareSoilLimits | None
    names: Sequence[str] = ()
    with_grade_raster: bool = False


@dataclass(frozen=True, eq=False)
class ContentPredictor:
    """Predicts each pixel's novelty, bare-soil mask code and target values."""

    model: ContentModel
    transform: SceneTransform
    soil_mask: BareSoilMask | None
    extrapolate: bool

    @property
    def band_indices(self) -> Indices:
        model_indices = self.transform.band_indices
        return (
            np.r_[model_indices, self.soil_mask.band_indices] if self.soil_mask else model_indices
        )

    @property
    def fill_values(self) -> Array:
        return np.full(_VALUE_LAYER + len(self.model.targets), np.nan, np.float32)

    def __call__(self, block: Block, layers: Array) -> None:
        soil_mask = self.soil_mask
        layers[_MASK_LAYER] = (
            soil_mask(block.compute_spectra(soil_mask.band_indices)) if soil_mask else 0
        )
        batch_size = choose_batch_size(self.model)
        for pixels, spectra in block.iter_batches(self.transform.band_indices, batch_size):
            batch = self.transform(spectra)
            novelty = self.model.compute_novelty(batch)
            layers[_NOVELTY_LAYER, to_slice(pixels)] = novelty
            bare_mask = layers[_MASK_LAYER, to_slice(pixels)] == 0
            predict_mask = bare_mask & ((novelty <= 1) | self.extrapolate)
            if predict_mask.mean() > _MAX_COMPRESSED_FRACTION:
                values = np.where(predict_mask, self.model.chain(batch), np.float32(np.nan))
                layers[_VALUE_LAYER:, to_slice(pixels)] = values
            elif predict_mask.any():
                values = self.model.chain(batch.compress(predict_mask, axis=1))
                layers[_VALUE_LAYER:, pixels[predict_mask]] = values

    @staticmethod
    def rank_pixels(layers: Array) -> Array:
        """Rank pixels with a value above those without, and then by lower novelty."""
        rank = ~np.isnan(layers[_VALUE_LAYER]) + 1 / (1 + layers[_NOVELTY_LAYER])
        return np.nan_to_num(rank, nan=-1)


@dataclass(frozen=True, eq=False)
class ContentMapType:
    """A map with three bands for each target: its value, and the bounds of its interval."""

    model: ContentModel
    settings: PredictionSettings
    extrapolate: bool
    halo = 0

    @property
    def rasters(self) -> list[RasterLayout]:
        targets, percent = self.model.targets, 100 * self.settings.level
        suffixes = ["", f", lower {percent:g}% bound", f", upper {percent:g}% bound"]
        descriptions = [target.name + suffix for target in targets for suffix in suffixes]
        units = [target.unit for target in targets for _ in suffixes]
        layout = RasterLayout("float32", np.nan, descriptions, units)
        if not self.settings.with_grade_raster:
            return [layout]
        (legend,) = self.legends
        grades = RasterLayout(legend.dtype, legend.nodata, ["class"], (), legend, GRADES_SIDECAR)
        return [layout, grades]

    @cached_property
    def legends(self) -> list[Legend]:
        has_soil_mask = self.settings.bare_soil is not None
        return [
            build_grade_legend(
                breaks, target.unit, has_soil_mask, not self.extrapolate, self.settings.names
            )
            for target, breaks in zip(self.model.targets, self.settings.breaks, strict=True)
        ]

    @property
    def quantities(self) -> list[MappedQuantity]:
        return [
            MappedQuantity(target.name, target.unit, 3 * index, index, target.measured.mean)
            for index, target in enumerate(self.model.targets)
        ]

    def create_predictor(
        self, cube: Cube, build_transform: Callable[[], SceneTransform]
    ) -> ContentPredictor:
        transform = build_transform()
        soil_mask = build_bare_soil_mask(self.settings.bare_soil, cube.bands, cube.name)
        return ContentPredictor(self.model, transform, soil_mask, self.extrapolate)

    def postprocess_layers(self, layers: Array) -> MapWindow:
        nodata = self.legends[0].nodata
        novelty = layers[_NOVELTY_LAYER]
        mask_codes = layers[_MASK_LAYER]
        values = layers[_VALUE_LAYER:]
        bands = np.empty((len(values), 3, *novelty.shape), np.float32)
        codes = []
        for index, target in enumerate(self.model.targets):
            breaks, predicted = self.settings.breaks[index], values[index]
            out_of_range_mask = find_out_of_range(target, predicted)
            predicted = np.where(out_of_range_mask, np.nan, clip_negative_values(target, predicted))
            bands[index, 0] = predicted
            first_grade = np.ones(predicted.shape, np.uint8)
            grades = sum((predicted >= np.float32(limit) for limit in breaks), first_grade)
            conditions = [
                out_of_range_mask,
                ~np.isnan(predicted),
                np.isnan(novelty),
                mask_codes > 0,
            ]
            choices = [self.legends[index].codes[-1], grades, nodata, len(breaks) + 1 + mask_codes]
            codes.append(np.select(conditions, choices, nodata - 1))
        self.model.add_intervals(bands, novelty, self.settings.level)
        bands = bands.reshape(-1, *novelty.shape)
        code_layers = np.array(codes).astype(np.uint8)
        rasters = [bands, code_layers] if self.settings.with_grade_raster else [bands]
        return MapWindow(rasters, code_layers)


def build_bare_soil_mask(
    limits: BareSoilLimits | None, bands: Bands, source_name: str
) -> BareSoilMask | None:
    """Return the bare-soil mask for `bands`, and warn of the cover types that it cannot detect."""
    if limits is None:
        return None
    soil_mask = BareSoilMask(limits, bands)
    if soil_mask.untested_covers:
        cover_names = ", ".join(soil_mask.untested_covers)
        log.warning(
            t"{source_name} lacks the bands to detect these cover types, so they are not masked: "
            t"{cover_names}."
        )
    return soil_mask if len(soil_mask.band_indices) else None
