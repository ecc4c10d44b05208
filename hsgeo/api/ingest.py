"""The ``ingest`` command."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hsgeo.api.command import define_command
from hsgeo.api.signatures.scenes import IngestOptions
from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.core.quantity import Quantity
from hsgeo.errors import AmbiguousScaleError
from hsgeo.io.atomic_output import RASTER_SIDECARS, Output, require_geotiff_suffix
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.cube_writer import write_cube
from hsgeo.io.raster.dataset import resolve_raster_path
from hsgeo.options.samples import SampleOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.ahsi.reader import open_level1
from hsgeo.readers.laboratory import open_laboratory_cube
from hsgeo.readers.registry import AHSI_READER, find_reader, open_scene

_QUANTITIES = {
    "surface": Quantity.SURFACE_REFLECTANCE,
    "toa": Quantity.TOA_REFLECTANCE,
    "radiance": Quantity.RADIANCE,
}


@dataclass(frozen=True)
class IngestedScene:
    """A scene that was written. `facts` describe its quantity and the corrections applied."""

    path: Path
    grid: Grid
    bands: Bands
    facts: dict[str, Any]
    simulated: bool


@define_command(IngestOptions)
def ingest(options: IngestOptions) -> IngestedScene:
    """
    Returns
    -------
    IngestedScene
        The path, grid, bands and metadata of the GeoTIFF.
    """
    is_level1 = find_reader(options.delivery) is AHSI_READER
    _refuse_inapplicable_options(options, is_level1)
    path = require_geotiff_suffix(options.output)
    reference_files = [resolve_raster_path(file) for file in (options.white, options.dark) if file]
    input_files = [*options.list_input_files(), *reference_files]
    # Before opening, since unpacking a .tar.gz is already long work.
    output = Output.create_validated(path, RASTER_SIDECARS, input_files, options.overwrite)
    cube = _open_source(options, is_level1)
    output.check_not_input(cube.files)

    if options.empirical_line is not None:
        from hsgeo.readers.correction.empirical_line import apply_empirical_line

        cube = apply_empirical_line(
            cube, options.empirical_line, SampleOptions.from_options(options)
        )
    with output.stage_files() as stage:
        write_cube(cube, stage.path, options.compress, options.workers)
    return IngestedScene(output.path, cube.grid, cube.bands, dict(cube.metadata), cube.simulated)


def _open_source(options: IngestOptions, is_level1: bool) -> Cube:
    scene_options = SceneOptions.from_options(options)
    if options.white:
        return open_laboratory_cube(options.delivery, options.white, options.dark, scene_options)
    if is_level1:
        quantity = _QUANTITIES[options.to if options.empirical_line is None else "radiance"]
        return open_level1(options.delivery, scene_options, quantity)
    try:
        return open_scene(options.delivery, scene_options)
    except AmbiguousScaleError:
        if options.empirical_line is None:
            raise
        # The empirical line absorbs any scale and offset.
        return open_scene(options.delivery, replace(scene_options, scale=1.0, offset=0.0))


def _refuse_inapplicable_options(options: IngestOptions, is_level1: bool) -> None:
    path = options.delivery
    if is_level1:
        reason = t"It is for a laboratory imager's cube, and {path} is a Level-1 product."
        options.refuse_options(["white"], reason)
        options.refuse_options(("quality_mask", "variable"), t"{path} is a Level-1 product.")
    else:
        reason = t"It requires the gains of a Level-1 product, and {path} is a cube."
        options.refuse_options(("to", "vnir_radcal", "swir_radcal"), reason)
    if options.white:
        options.refuse_options(("quality_mask", "variable"), t"{path} is a laboratory cube.")
    if not is_level1 or options.to != "surface" or options.empirical_line is not None:
        reason = t"It is for the atmospheric correction of a Level-1 product."
        options.refuse_options(("aerosol", "water_vapour"), reason)
