"""The ``demo`` command."""

from pathlib import Path
from typing import Any, cast

from hsgeo.api.classify import ClassMap, classify
from hsgeo.api.command import define_command
from hsgeo.api.signatures.mapping import DemoOptions
from hsgeo.api.signatures.training import TrainOptions
from hsgeo.api.train import train
from hsgeo.io.atomic_output import RASTER_SIDECARS, Output
from hsgeo.messages import get_logger
from hsgeo.options.declaration import OptionGroup
from hsgeo.options.mapping import MapOptions
from hsgeo.simulation import TARGET_FIELD, Landscape

log = get_logger(__name__)

_PAPER_SAMPLE_COUNT = 1962


@define_command(DemoOptions)
def demo(options: DemoOptions) -> ClassMap:
    """
    Returns
    -------
    ClassMap
        The map of the simulated scene's seven covers.
    """
    scene, grades, samples, model_output, map_output = (
        Output.create_validated(Path(options.folder, name), RASTER_SIDECARS, (), options.overwrite)
        for name in ("scene.tif", "grades.tif", "samples.gpkg", "model.hsmodel", "map.tif")
    )
    log.info(t"This scene and its samples are simulated.")
    landscape = Landscape(options.size, options.seed)
    with scene.stage_files() as stage:
        landscape.write_scene(stage.path, options.workers)
    map_options = _select_options(options, MapOptions)
    first_look = cast(ClassMap, classify(scene.path, output=grades.path, **map_options))
    (desertified,) = first_look.areas.groups
    log.info(
        t"First look, without samples: {desertified.percent:.0f}% of the scene is desertified by "
        t"its vegetation cover ({grades.path}). Telling sand from saline land requires samples."
    )

    with samples.stage_files() as stage:
        sample_count = min(_PAPER_SAMPLE_COUNT, options.size**2 // 8)
        landscape.sample_points(sample_count).to_file(stage.path)

    model = train(
        samples.path,
        target=TARGET_FIELD,
        scene=scene.path,
        output=model_output.path,
        **_select_options(options, TrainOptions),
    )
    result = classify(scene.path, model=model, output=map_output.path, **map_options)
    return cast(ClassMap, result)


def _select_options(options: DemoOptions, group: type[OptionGroup]) -> dict[str, Any]:
    names = (field.name for field in group.list_fields())
    return {name: getattr(options, name) for name in names if hasattr(options, name)}
