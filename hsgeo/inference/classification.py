"""Map classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsgeo.core.legend import Legend
from hsgeo.inference.device import choose_batch_size
from hsgeo.inference.map_type import MappedQuantity, MapWindow, RasterLayout
from hsgeo.io.raster.cube import Block, Cube
from hsgeo.model.types import ClassModel
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.ops.smoothing import GaussianSmoothing
from hsgeo.runtime.array_types import Array, Indices, PixelBatch
from hsgeo.runtime.jit import compile_kernel

CONFIDENCE_SIDECAR = "{stem}.confidence.tif"
CONFIDENCE_LAYOUT = RasterLayout(
    "float32", np.nan, ["probability of the mapped class"], pattern=CONFIDENCE_SIDECAR
)

# Probabilities are stored as integer scores up to this. Unrecognized pixels have only zeros.
MAX_SCORE = 65534
NODATA_SCORE = 65535


@dataclass(frozen=True, eq=False)
class ClassPredictor:
    """Predicts class probabilities as integer scores, which are all 0 for an unrecognized pixel."""

    model: ClassModel
    transform: SceneTransform
    legend: Legend

    @property
    def band_indices(self) -> Indices:
        return self.transform.band_indices

    @property
    def fill_values(self) -> Array:
        return np.full(len(self.legend.classes), NODATA_SCORE, np.uint16)

    def __call__(self, block: Block, layers: Array) -> None:
        batch_size = choose_batch_size(self.model)
        has_novelty = self.legend.has_unrecognized_class
        chain = self.model.chain_with_novelty if has_novelty else self.model.chain
        for pixels, spectra in block.iter_batches(self.transform.band_indices, batch_size):
            _store_scores(chain(self.transform(spectra)), has_novelty, pixels, layers)

    def rank_pixels(self, layers: Array) -> Array:
        """Rank by confidence, with any observed surface above an unobserved class, like cloud."""
        classes = self.legend.classes
        class_numbers, max_scores = _find_max_scores(layers[: len(classes)])
        is_unobserved = np.array([False, *(map_class.is_unobserved for map_class in classes)])
        conditions = [layers[0] == NODATA_SCORE, is_unobserved[class_numbers]]
        return np.select(conditions, [np.float32(-1), np.float32(1)], max_scores)


@dataclass(frozen=True, eq=False)
class ClassMapType:
    """A map of class codes and, `with_confidence`, a raster of their probabilities."""

    model: ClassModel
    extrapolate: bool
    with_confidence: bool

    @cached_property
    def legend(self) -> Legend:
        return replace(self.model.legend, has_unrecognized_class=not self.extrapolate)

    @property
    def halo(self) -> int:
        return GaussianSmoothing(self.model.smoothing).halo

    @property
    def rasters(self) -> list[RasterLayout]:
        legend = self.legend
        layout = RasterLayout(legend.dtype, legend.nodata, ["class"], legend=legend)
        return [layout, CONFIDENCE_LAYOUT] if self.with_confidence else [layout]

    @property
    def legends(self) -> list[Legend]:
        return [self.legend]

    @property
    def quantities(self) -> list[MappedQuantity]:
        return []

    def create_predictor(
        self, cube: Cube, build_transform: Callable[[], SceneTransform]
    ) -> ClassPredictor:
        return ClassPredictor(self.model, build_transform(), self.legend)

    def postprocess_layers(self, layers: Array) -> MapWindow:
        legend, scores = self.legend, self._smooth_scores(layers)
        valid_mask = layers[0] != NODATA_SCORE
        class_numbers, max_scores = _find_max_scores(scores)
        codes = np.array([legend.nodata - 1, *legend.codes], legend.dtype)[class_numbers]
        codes[~valid_mask] = legend.nodata
        rasters = [codes[None]]
        if self.with_confidence:
            classified_mask = valid_mask & (class_numbers > 0)
            total = np.where(classified_mask, scores.sum(axis=0, dtype=np.float32), np.nan)
            rasters.append((max_scores / total)[None])
        return MapWindow(rasters, codes[None])

    def compute_class_probability(self, layers: Array, codes: Array) -> Array:
        """Return each pixel's probability of the class in `codes`, or NaN if it has none."""
        scores = self._smooth_scores(layers)
        conditions = [codes == code for code in self.legend.codes]
        class_scores = np.select(conditions, list(scores.astype(np.float32)), np.float32(np.nan))
        total = scores.sum(axis=0, dtype=np.float32)
        return class_scores / np.where((layers[0] != NODATA_SCORE) & (total > 0), total, np.nan)

    def _smooth_scores(self, scores: Array) -> Array:
        if not self.model.smoothing:
            return scores
        smooth = GaussianSmoothing(self.model.smoothing)
        return smooth(scores, scores[0] != NODATA_SCORE) * scores.any(axis=0)


@compile_kernel
def _store_scores(rows: PixelBatch, has_novelty: bool, pixels: Indices, layers: Array) -> None:
    """Set `pixels` of `layers` to scores, from probabilities that may follow a row of novelty."""
    for class_index in range(len(layers)):
        probabilities, scores = rows[class_index + has_novelty], layers[class_index]
        for index in range(len(pixels)):
            is_recognized = (rows[0, index] <= 1) | (not has_novelty)
            score = probabilities[index] * np.float32(MAX_SCORE) if is_recognized else np.float32(0)
            scores[np.uint64(pixels[index])] = score


@compile_kernel
def _find_max_scores(scores: Array) -> tuple[Array, Array]:
    """Return each pixel's top class, numbered from 1 (0 if all scores are 0), and its score."""
    class_numbers = np.zeros(scores.shape[1:], np.uint8)
    max_scores = np.zeros(scores.shape[1:], np.float32)
    for y in range(scores.shape[1]):
        row_numbers, row_scores = class_numbers[y], max_scores[y]
        for class_index in range(len(scores)):
            class_scores = scores[class_index, y]
            for x in range(len(row_scores)):
                # Without a branch, the loop is vectorized.
                score = np.float32(class_scores[x])
                class_number = np.uint8(class_index + 1) * np.uint8(score > row_scores[x])
                row_numbers[x] = max(row_numbers[x], np.uint8(class_number))
                row_scores[x] = max(score, row_scores[x])
    return class_numbers, max_scores
