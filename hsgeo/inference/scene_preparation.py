"""Fit a scene's transform for a map, and warn of anything that affects that map."""

import time

import numpy as np

from hsgeo.inference.device import uses_gpu
from hsgeo.io.raster.cube import Cube
from hsgeo.messages import get_logger
from hsgeo.model.suitability import match_scene
from hsgeo.model.types import Model
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.options.mapping import MapOptions
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import BATCH_PIXELS

log = get_logger(__name__)

_SLOW_MAPPING_S = 60
_MIN_MEASUREMENT_S = 0.02


def prepare_scene(cube: Cube, model: Model, options: MapOptions) -> SceneTransform:
    """Return the transform from `cube` to the input of `model`."""
    transform = match_scene(cube, model, has_explicit_scale=options.scale is not None)
    if model.record.simulated and not cube.simulated:
        log.warning(t"The model was trained on simulated data: this map shows nothing real.")
    if not uses_gpu(model):  # the time of a small batch does not predict a GPU's throughput
        _warn_if_slow(cube, transform, model, options.workers)
    return transform


def _warn_if_slow(cube: Cube, transform: SceneTransform, model: Model, workers: int | None) -> None:
    spectra = transform.transform_table(np.nan_to_num(cube.sample_spectra[:BATCH_PIXELS])).T
    # Each memory layout is compiled separately, so the warm-up must have that of the timed batches.
    batches = [np.ascontiguousarray(spectra[:, :size]) for size in (8, BATCH_PIXELS)]
    model.chain(batches[0])
    for batch in batches:
        start_s = time.thread_time()
        timed_count = model.chain(batch).shape[1]
        elapsed_s = time.thread_time() - start_s
        if elapsed_s > _MIN_MEASUREMENT_S:
            break
    pixel_count = cube.grid.height * cube.grid.width
    estimate_s = elapsed_s / timed_count * pixel_count / parallel.resolve_worker_count(workers)
    if estimate_s > _SLOW_MAPPING_S:
        minutes, hours = estimate_s / 60, estimate_s / 3600
        duration = t"{hours:.1f} hours" if minutes > 90 else t"{minutes:.0f} minutes"
        log.warning(
            t"This model is slow: mapping {cube.name} will take about {duration}. The recipe "
            t"auto takes seconds."
        )
