"""Load the recipes, scenes and samples that the training commands share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hsgeo.api.signatures.training import SampleSourceOptions
from hsgeo.core import sensors
from hsgeo.errors import BandError, RecipeError
from hsgeo.io.atomic_output import Output
from hsgeo.io.drop_reasons import format_drop_counts
from hsgeo.io.raster.class_names import read_label_legend
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.lattice import sample_lattice
from hsgeo.io.raster.overlaps import SceneMatcher
from hsgeo.io.sources import is_raster
from hsgeo.io.table.legend import read_user_legend
from hsgeo.io.vector.region import Region
from hsgeo.messages import get_logger
from hsgeo.options.normalization import NormalizationOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.training import TrainingOptions
from hsgeo.options.types import PathLike, TableSource, Task
from hsgeo.readers.registry import list_scenes, open_scene
from hsgeo.recipe import Recipe
from hsgeo.recipe.steps.preprocessing.band_lists import Resample
from hsgeo.samples.dataset import Samples
from hsgeo.samples.targets import load_samples
from hsgeo.training.splits import SplitPlan, build_split_plan

log = get_logger(__name__)


def open_sample_scenes(options: SampleSourceOptions) -> list[Cube]:
    """Open the scenes from which the samples' spectra are read, if there are any."""
    return [] if options.scene is None else list(list_scenes(options.scene, options))


def validate_optional_output(
    path: PathLike | None,
    sidecars: tuple[str, ...],
    cubes: Sequence[Cube],
    options: SampleSourceOptions,
) -> Output | None:
    """Return the output at `path`, after checking that it would replace no input."""
    if not path:
        return None
    input_files = [*options.list_input_files(), *(file for cube in cubes for file in cube.files)]
    return Output.create_validated(path, sidecars, input_files, options.overwrite)


def prepare_recipe(recipe: Recipe, options: TrainingOptions) -> Recipe:
    """Check that `recipe` can be trained on this machine, and prepend any resampling step."""
    if not recipe.has_model:
        raise RecipeError(
            t'The recipe {recipe.name} does not end with a model. Add a step such as "forest".'
        )
    for step in recipe.steps.values():
        step.check_environment(options.device)
    if options.bands_of is None:
        return recipe
    resampling = _build_resampling_step(str(options.bands_of))
    return replace(recipe, steps={"bands_of": resampling, **recipe.steps})


def prepare_samples(
    source: TableSource,
    target: str | Sequence[str],
    cubes: Sequence[Cube],
    recipes: Sequence[Recipe],
    options: TrainingOptions,
    region: Region | None = None,
) -> tuple[Samples, SplitPlan]:
    """Load the labelled samples from normalized scenes, and assign them to validation folds.

    The folds are matched to the part of the scenes within `region`.
    """
    legend = read_user_legend(options)
    if legend is None and is_raster(source):
        legend = read_label_legend(str(source))
    options = replace(options, task=_resolve_task(recipes, options))
    targets = [target] if isinstance(target, str) else target or ()
    steps = (step for recipe in recipes for step in recipe.steps.values())
    needs_neighborhood = any(step.is_spatial for step in steps)
    if not cubes:
        options.refuse_options([NormalizationOptions], t"It requires `scene`.")
    cubes = match_scenes(cubes, options)
    samples = load_samples(source, cubes, targets, options, needs_neighborhood, region)
    lattices = (sample_lattice(cube, cube.grid.full_window, options.workers) for cube in cubes)
    samples = replace(samples, lattices=tuple(lattices))
    warn_of_dropped_samples(samples.name, len(samples), samples.dropped)
    return samples, build_split_plan(samples, legend, options)


def match_scenes(cubes: Sequence[Cube], options: TrainingOptions) -> list[Cube]:
    """Return `cubes`, normalized to the reference that `options` names, and to each other."""
    if not options.is_normalizing:
        return list(cubes)
    source = options.reference_source
    reference = None if source is None else open_scene(source, SceneOptions.from_options(options))
    results = SceneMatcher(reference, (), options.workers).fit_normalizations(cubes)
    return [result.correct_cube(cube) for cube, result in zip(cubes, results, strict=True)]


def warn_of_dropped_samples(name: str, used_count: int, dropped: Mapping[str, int]) -> None:
    if dropped:
        dropped_count, reasons = sum(dropped.values()), format_drop_counts(dict(dropped))
        log.warning(t"{name}: {used_count:,} samples used, {dropped_count:,} dropped ({reasons}).")


def _resolve_task(recipes: Sequence[Recipe], options: TrainingOptions) -> Task | None:
    """Return the task that the options or the recipes imply, or None to infer it from labels."""
    task: Task | None = options.task or ("regression" if options.unit else None)
    for recipe in recipes:
        if task and task not in recipe.tasks:
            raise RecipeError(
                t"The recipe {recipe.name} does not support {task}. See 'hsgeo recipes'."
            )
        if not recipe.tasks:
            raise RecipeError(
                t"The recipe {recipe.name} mixes steps for classification and for regression."
            )
        if len(recipe.tasks) == 1:
            (task,) = recipe.tasks
    return task


def _build_resampling_step(source: str) -> Resample:
    if sensor := sensors.find_sensor(source):
        return Resample(sensor=sensor.name)
    cube = open_scene(source, SceneOptions())
    bands = cube.bands.select_bands(sensors.select_clean_bands(cube.bands))
    if bands.wavelength_nm is None:
        raise BandError(
            t"{cube.name} has no wavelengths to resample to. "
            t"Set `bands_of` to a sensor's name, or to another scene."
        )
    widths_nm = () if bands.fwhm_nm is None else tuple(bands.fwhm_nm.tolist())
    return Resample(wavelengths_nm=tuple(bands.wavelength_nm.tolist()), fwhm_nm=widths_nm)
