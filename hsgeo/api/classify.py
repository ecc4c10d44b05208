"""The ``classify`` command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.sample_design import SUGGESTED_SAMPLES, require_unlabelled, write_suggestions
from hsgeo.api.command import define_command
from hsgeo.api.map_files import MAP_SIDECARS, write_map_files
from hsgeo.api.map_preview import DisplayedMap, Preview, render_classes
from hsgeo.api.signatures.mapping import ClassifyOptions
from hsgeo.api.signatures.shared import DEFAULT_RECIPE
from hsgeo.errors import OptionError
from hsgeo.inference.batch import BatchResult
from hsgeo.inference.classification import CONFIDENCE_SIDECAR, ClassMapType
from hsgeo.inference.cover import GradeMapType
from hsgeo.inference.device import assign_device
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.output_plan import MapProduct, OutputPlan
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.normalization import Normalization
from hsgeo.io.scene_list import SceneList
from hsgeo.io.table.legend import read_user_legend
from hsgeo.model.pretrained.grades import CoverModel
from hsgeo.model.serialization import resolve_model
from hsgeo.model.types import ClassModel, Model
from hsgeo.options.training import TrainingOptions
from hsgeo.readers.registry import list_scenes

if TYPE_CHECKING:
    import pandas as pd

_SIDECARS = (*MAP_SIDECARS, CONFIDENCE_SIDECAR)


@dataclass(frozen=True)
class ClassMap(DisplayedMap):
    """A class map's path, all files written with it, its areas and its model."""

    path: Path
    files: tuple[Path, ...]
    areas: AreaTable
    model: ClassModel
    normalizations: tuple[Normalization, ...] = ()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table of `areas`."""
        return self.areas.to_dataframe()

    def _render_preview(self) -> Preview:
        return render_classes(self.path, self.areas.legend)


@define_command(ClassifyOptions)
def classify(options: ClassifyOptions) -> ClassMap | BatchResult:
    """
    Returns
    -------
    ClassMap or BatchResult
        The latter if `output` is a directory. Check its ``failures``: they raise no exception.
    """
    scenes = list_scenes(options.scene, options)
    plan = OutputPlan(scenes, options.output, "_classes.tif", _SIDECARS, options)
    samples_output = _validate_samples_output(plan, options)

    model = assign_device(_resolve_model(scenes, plan, options), options.device)
    if not isinstance(model, ClassModel):
        raise OptionError(t"`model` predicts contents, not classes. Use 'hsgeo predict'.")
    if options.samples is None and (legend := read_user_legend(options)):
        model = model.apply_legend(legend)

    map_type = (
        GradeMapType(model, options.extrapolate, options.confidence)
        if isinstance(model, CoverModel)
        else ClassMapType(model, options.extrapolate, options.confidence)
    )
    write_files = partial(_write_files, map_type=map_type, min_area_ha=options.min_area or 0)
    settings = options.confidence, float(options.min_area or 0)
    result = plan.write_maps(MapProduct(model, settings, write_files))
    if samples_output is None or isinstance(result, BatchResult):
        return result
    with samples_output.stage_files() as stage:
        map_file = MapFile.from_path(result.path)
        write_suggestions(map_file, result.areas, options.suggest_samples, options.seed, stage.path)
    return replace(result, files=(*result.files, samples_output.path))


def _resolve_model(scenes: SceneList, plan: OutputPlan, options: ClassifyOptions) -> Model:
    cubes: Iterable[Cube] = scenes.iterate_readable() if plan.directory else scenes
    if options.samples is not None:
        from hsgeo.api.preparation import prepare_recipe, prepare_samples
        from hsgeo.recipe import load_recipe
        from hsgeo.training.trainer import train_model

        training = TrainingOptions.from_options(options, task="classification")
        recipe = load_recipe(options.recipe or DEFAULT_RECIPE, options.settings)
        recipe = prepare_recipe(recipe, training)
        samples, split_plan = prepare_samples(
            options.samples, options.target or (), list(cubes), [recipe], training, plan.region
        )
        return train_model(samples, split_plan, recipe, training)
    if options.method == "albedo-msavi":
        from hsgeo.api.preparation import match_scenes
        from hsgeo.training.albedo_msavi import fit_albedo_msavi

        training = TrainingOptions.from_options(options)
        if plan.reference or (len(scenes) > 1 and not plan.directory):
            cubes = match_scenes(list(cubes), training)  # the reflectance that will be mapped
        return fit_albedo_msavi(cubes, plan.region, training)
    if options.model is None:
        return CoverModel.from_breaks(options.breaks_percent)
    return resolve_model(options.model)


def _write_files(
    job: MapJob, stage: Output, map_type: ClassMapType | GradeMapType, min_area_ha: float
) -> ClassMap:
    result = write_map_files(job, map_type, stage, min_area_ha)
    return ClassMap(stage.path, (), result.areas[0], map_type.model)


def _validate_samples_output(plan: OutputPlan, options: ClassifyOptions) -> Output | None:
    if not options.suggest_samples:
        return None
    if plan.directory:
        raise OptionError(t"`suggest_samples` requires one map or mosaic. Set `output` to a .tif.")
    path = plan.output.get_sidecar_path(SUGGESTED_SAMPLES)
    require_unlabelled(path)
    return Output.create_validated(path, (), options.list_input_files(), options.overwrite)
