"""The ``denoise`` command."""

from itertools import takewhile
from pathlib import Path

import numpy as np

from hsgeo.api.command import define_command
from hsgeo.api.signatures.scenes import DenoiseOptions
from hsgeo.core import sensors
from hsgeo.errors import DataError, RecipeError
from hsgeo.inference.preprocessed_cube import write_processed_cube
from hsgeo.io.atomic_output import RASTER_SIDECARS, Output, require_geotiff_suffix
from hsgeo.messages import get_logger
from hsgeo.model.serialization import resolve_model
from hsgeo.model.types import Model
from hsgeo.readers.registry import open_scene
from hsgeo.recipe import Recipe, load_recipe, parse_recipe
from hsgeo.recipe.steps import Step, TrainingData, TunedStep
from hsgeo.training.pipeline import fit_steps

log = get_logger(__name__)


@define_command(DenoiseOptions)
def denoise(options: DenoiseOptions) -> Path:
    """
    Returns
    -------
    pathlib.Path
        The GeoTIFF that was written.
    """
    recipe = _load_preprocessing(options)
    cube = open_scene(options.scene, options)
    input_files = [*options.list_input_files(), *cube.files]
    path = require_geotiff_suffix(options.output)
    output = Output.create_validated(path, RASTER_SIDECARS, input_files, options.overwrite)

    band_indices = cube.bands.get_usable_indices()
    valid_mask = ~np.isnan(cube.sample_spectra[:, sensors.select_clean_bands(cube.bands)]).any(
        axis=1
    )
    if not valid_mask.any():
        raise DataError(t"{cube.name} has no pixel with data in all of its bands. Check the file.")
    spectra = np.nan_to_num(cube.sample_spectra[valid_mask][:, band_indices])
    data = TrainingData.from_unlabeled(spectra, cube.bands.select_bands(band_indices))
    pipeline = fit_steps(recipe, data, (options.seed,), {})
    output_bands = pipeline.final_steps[0].result.bands
    with output.stage_files() as stage:
        write_processed_cube(
            cube, band_indices, pipeline.ops, output_bands, stage.path, options.workers
        )
    return output.path


def _load_preprocessing(options: DenoiseOptions) -> Recipe:
    if options.model is None:
        recipe = load_recipe(options.recipe or "denoise", options.settings)
    else:
        recipe = _load_tuned_recipe(resolve_model(options.model))
    steps = _select_preprocessing_steps(recipe)
    if not steps:
        raise RecipeError(t"The recipe {recipe.name} does not start with a preprocessing step.")
    for name, step in steps.items():
        if isinstance(step, TunedStep):
            log.warning(
                t"Tuning {name} requires labels, so it runs with its default settings. To use "
                t"tuned settings, train a model and set `model`."
            )
            steps[name] = step.step
    return Recipe(recipe.name, recipe.description, steps)


def _load_tuned_recipe(model: Model) -> Recipe:
    """Return the model's recipe, with the preprocessing settings that its searches selected."""
    metadata = model.record
    steps = _select_preprocessing_steps(parse_recipe(metadata.recipe_name, metadata.recipe))
    tuned_settings = {
        f"{search.step}.{key}": value
        for search in metadata.searches
        for key, value in search.chosen.items()
        if search.step in steps and not search.target
    }
    return parse_recipe(metadata.recipe_name, metadata.recipe, tuned_settings)


def _select_preprocessing_steps(recipe: Recipe) -> dict[str, Step]:
    named_steps = ((name, step) for name, step in recipe.steps.items() if step.role != "screening")
    return dict(takewhile(lambda item: item[1].role == "preprocessing", named_steps))
