"""Five grades of desertification from the albedo-MSAVI feature space.

Drier ground is brighter and less green, so pixels follow a decreasing line of albedo against
MSAVI. The difference index is the position on that line, divided into grades by natural breaks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.figures import Figure, Series
from hsgeo.core.legend import Legend, MapClass
from hsgeo.errors import DataError
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import Pixels, read_spectra
from hsgeo.io.vector.region import Region
from hsgeo.language import mark_label
from hsgeo.messages import get_logger
from hsgeo.model.pretrained.grades import GRADE_COLORS, build_library_metadata
from hsgeo.model.pretrained.inputs import HYPERSPECTRAL_BANDS, NetworkInput, SensorFamily
from hsgeo.model.pretrained.surface import (
    MIN_HIDDEN_PROBABILITY,
    SURFACE_CLASSES,
    Surface,
    build_surface_ops,
)
from hsgeo.model.suitability import match_scene
from hsgeo.model.types import ClassModel
from hsgeo.ops import Banded, Branches, IndexGrades, Op
from hsgeo.ops.index_grades import compute_msavi
from hsgeo.options.training import TrainingOptions
from hsgeo.runtime.array_types import Array

log = get_logger(__name__)

CAVEAT = mark_label(
    "These grades are relative to the scene: any scene gets all five, desert or not. They cannot "
    "be compared between places or dates, and are not validated on ground truth."
)

_DESERTIFIED = (mark_label("desertified land (relative to the scene)"),)
_GRADES = (
    MapClass(1, "extremely severe desertification", GRADE_COLORS[0], _DESERTIFIED),
    MapClass(2, "severe desertification", GRADE_COLORS[1], _DESERTIFIED),
    MapClass(3, "moderate desertification", GRADE_COLORS[2], _DESERTIFIED),
    MapClass(4, "slight desertification", GRADE_COLORS[3], _DESERTIFIED),
    MapClass(5, "no desertification", GRADE_COLORS[4]),
)
# These would otherwise bias the regression, and be graded as land.
_NON_LAND_SURFACES = (Surface.WATER, Surface.CLOUD, Surface.SNOW, Surface.SHADOW)
# Landsat TM's bands 1, 3, 4, 5 and 7, and their weights in shortwave albedo (Liang 2001).
_TM_RANGES_NM = np.array([(450, 520), (630, 690), (760, 905), (1550, 1750), (2080, 2350)])
_ALBEDO_WEIGHTS = np.array([0.356, 0.130, 0.373, 0.085, 0.072])
_ALBEDO_BIAS = -0.0018
_MAX_SAMPLES = 20_000
_MIN_UNIQUE_VALUES = 30
_MAX_BINS = 512


def fit_albedo_msavi(cubes: Iterable[Cube], region: Region, options: TrainingOptions) -> ClassModel:
    """Return the model that grades `cubes`, fitted to a random sample of their land."""
    non_land_classes = [SURFACE_CLASSES[surface] for surface in _NON_LAND_SURFACES]
    non_land_ops = _build_probability_ops(_NON_LAND_SURFACES, threshold=0.5)
    feature_op = Branches(((_build_red_infrared_albedo_op(HYPERSPECTRAL_BANDS),), non_land_ops))
    legend = Legend((*_GRADES, *non_land_classes))
    model = ClassModel(
        bands=HYPERSPECTRAL_BANDS,
        source_band_count=len(HYPERSPECTRAL_BANDS),
        ops=(feature_op,),
        novelty_ops=_build_probability_ops([Surface.UNRECOGNIZED], threshold=1.0),
        brightness=1.0,
        record=build_library_metadata("albedo-msavi", CAVEAT),
        legend=legend,
        class_sample_counts=(0,) * len(legend.classes),
        validation=None,
        smoothing=0.0,
    )

    spectra = np.concatenate([_sample_spectra(cube, model, region, options) for cube in cubes]).T
    features = (
        feature_op(np.ascontiguousarray(spectra))
        if spectra.size
        else np.empty((feature_op.n_out, 0))
    )
    red, infrared, albedo = features[:3, features[3:].sum(axis=0) <= 0.5].astype(float)
    msavi_values = compute_msavi(red, infrared)
    if len(np.unique(msavi_values)) < _MIN_UNIQUE_VALUES:
        raise DataError(t"The scene contains too little land to fit the albedo-MSAVI regression.")
    slope, intercept = np.polyfit(msavi_values, albedo, 1)
    if slope >= 0:
        log.warning(
            t"Albedo does not decrease with MSAVI here, as it does in drylands. The method does "
            t"not suit this scene, and its grades depend on MSAVI alone."
        )
    # The usual K * MSAVI - albedo, with K = -1 / slope on axes that both run from 0 to 1.
    weight = (
        min(slope, 0) * (_compute_robust_range(msavi_values) / _compute_robust_range(albedo)) ** 2
    )
    grades = IndexGrades(
        weight, compute_natural_breaks(msavi_values + weight * albedo, 5), len(non_land_classes)
    )

    stride = 1 + len(red) // 1500
    points = Series.from_arrays("land", msavi_values[::stride], albedo[::stride])
    correlation = np.corrcoef(msavi_values, albedo)[0, 1]
    note = mark_label(f"Albedo = {intercept:.3f} {slope:+.3f} x MSAVI, with r = {correlation:.2f}.")
    record = replace(
        model.record,
        source=mark_label("the scene's own pixels"),
        samples=len(red),
        figures=(Figure("The feature space", "MSAVI", "Albedo", (points,), "points", note),),
    )
    return replace(model, ops=(feature_op, grades), record=record)


def compute_natural_breaks(values: Array, class_count: int) -> Array:
    """Return the breaks that minimize within-class variance (Jenks), by Fisher's exact method.

    >>> compute_natural_breaks(np.array([1.0, 2, 3, 11, 12, 30]), 3).tolist()
    [7.0, 21.0]
    """
    bins = np.array_split(np.sort(values), min(_MAX_BINS, len(values)))
    edge_counts, edge_sums = np.cumsum(
        [(0, 0), *((len(bin_values), bin_values.sum()) for bin_values in bins)], axis=0
    ).T
    sizes, sums = edge_counts - edge_counts[:, None], edge_sums - edge_sums[:, None]
    # The sum of squares explained by the mean of the class between each pair of bin edges.
    explained = np.where(sizes > 0, sums**2 / np.maximum(sizes, 1), -np.inf)
    max_explained, starts = explained[0], []
    for _ in range(class_count - 1):
        starts.append((max_explained[:, None] + explained).argmax(axis=0))
        max_explained = (max_explained[:, None] + explained).max(axis=0)
    edges = [len(bins)]
    for start in reversed(starts):
        edges.append(start[edges[-1]])
    return np.array([(bins[edge - 1][-1] + bins[edge][0]) / 2 for edge in edges[:0:-1]])


def _build_probability_ops(surfaces: Sequence[Surface], threshold: float) -> tuple[Op, ...]:
    """Return ops for the probabilities of `surfaces`, scaled to mask a pixel at `threshold`."""
    band_count = len(HYPERSPECTRAL_BANDS)
    all_bands = NetworkInput(
        family=SensorFamily.HYPERSPECTRAL,
        band_indices=np.arange(band_count),
        present_mask=np.ones(band_count, bool),
        resampling=np.eye(band_count),
    )
    selection = np.eye(len(Surface))[list(surfaces)] * threshold / MIN_HIDDEN_PROBABILITY
    return (*all_bands.build_ops(), *build_surface_ops(all_bands), Banded.from_matrix(selection))


def _build_red_infrared_albedo_op(bands: Bands) -> Banded:
    band_mask = (bands.axis >= _TM_RANGES_NM[:, :1]) & (bands.axis <= _TM_RANGES_NM[:, 1:])
    tm_weights = band_mask / band_mask.sum(axis=1, keepdims=True)
    return Banded.from_matrix(
        [tm_weights[1], tm_weights[2], _ALBEDO_WEIGHTS @ tm_weights], [0, 0, _ALBEDO_BIAS]
    )


def _sample_spectra(
    cube: Cube, model: ClassModel, region: Region, options: TrainingOptions
) -> Array:
    transform = match_scene(cube, model, has_explicit_scale=options.scale is not None)
    region_mask = region.project_to_grid(cube.grid)
    if region_mask is None:
        return np.empty((0, len(model.bands)), np.float32)
    bounds = region_mask.bounding_window
    inside_indices = np.flatnonzero(region_mask.compute_mask(bounds))
    rng = np.random.default_rng(options.seed)
    sample_indices = rng.choice(
        inside_indices, min(_MAX_SAMPLES, len(inside_indices)), replace=False
    )
    row, column = np.divmod(sample_indices, bounds.width)
    pixels = Pixels(row + bounds.row_off, column + bounds.col_off, sample_indices)
    spectra = read_spectra(cube, pixels, options.workers)
    valid_mask = ~np.isnan(spectra[:, transform.band_indices]).any(axis=1)
    return transform.transform_table(spectra[valid_mask])


def _compute_robust_range(values: Array) -> float:
    """Return the range between the 1st and 99th percentiles, or 1 if it is zero."""
    return float(np.ptp(np.percentile(values, [1, 99]))) or 1.0
