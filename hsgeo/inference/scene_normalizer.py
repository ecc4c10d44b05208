"""Normalize the scenes of a map to its reference scene, its model, or each other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.normalization import Normalization, NormalizationStatus
from hsgeo.io.raster.overlaps import SceneMatcher
from hsgeo.messages import get_logger
from hsgeo.model.haze_detection import estimate_haze, estimate_haze_by_novelty
from hsgeo.model.types import Model, TrainingOrigin
from hsgeo.options.mapping import MapOptions

log = get_logger(__name__)


@dataclass(frozen=True, eq=False)
class NormalizedScenes:
    """Corrected `cubes`, and the `normalizations` of those that were compared with anything."""

    cubes: Iterable[Cube]
    normalizations: tuple[Normalization, ...] = ()


def normalize_scenes(
    cubes: Iterable[Cube], reference: Cube | None, model: Model, options: MapOptions
) -> NormalizedScenes:
    """Return `cubes`, matched to `reference` or else to the training scenes of `model`."""
    if not options.is_normalizing:
        return NormalizedScenes(cubes)

    def remove_haze(cube: Cube, result: Normalization) -> Normalization:
        if haze := estimate_haze(cube, model):
            offset = -haze.compute_spectrum(cube.bands.axis)
            return replace(result, status=NormalizationStatus.HAZE_ESTIMATED, offset=offset)
        _warn_if_hazy(cube, model)
        return result

    cubes = list(cubes)
    matcher = SceneMatcher(reference, model.lattice_samples, options.workers, remove_haze)
    results = matcher.fit_normalizations(cubes)
    return NormalizedScenes(
        [result.correct_cube(cube) for cube, result in zip(cubes, results, strict=True)],
        tuple(result for result in results if result.status is not NormalizationStatus.NO_OVERLAP),
    )


def _warn_if_hazy(cube: Cube, model: Model) -> None:
    if model.record.laboratory or model.record.origin is not TrainingOrigin.SAMPLES:
        return
    if haze := estimate_haze_by_novelty(cube, model):
        log.warning(
            t"{cube.name} differs from the training data as haze or a wrong offset would, by "
            t"{haze.amplitude:+.3f} at 550 nm, but the evidence is too weak to correct it. Set "
            t"`normalize` to a clear scene of the same ground, or check `offset`."
        )
