"""The ``export`` command. Each format's libraries are imported only when it is written."""

import os
from pathlib import Path

from hsgeo.analysis.legend_matching import apply_legend
from hsgeo.analysis.stored_results import recover_changes
from hsgeo.analysis.zones import Zones
from hsgeo.api.area_tables import (
    WORKBOOK_SUFFIX,
    format_default_title,
    measure_areas,
    read_map_overlay,
    write_area_workbook,
)
from hsgeo.api.command import define_command
from hsgeo.api.signatures.analysis import AreasOptions, ReferenceOptions
from hsgeo.api.signatures.export import ExportOptions
from hsgeo.errors import DataError, GeoreferenceError, OptionError, OutputError
from hsgeo.io.atomic_output import Output
from hsgeo.io.input_type import MODEL_SUFFIX
from hsgeo.io.raster.class_map import MapFile, collect_caveats
from hsgeo.io.raster.quantity_map import open_quantity_map
from hsgeo.io.table.legend import read_user_legend
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.options.mapping import ZoneOptions
from hsgeo.options.types import PathLike
from hsgeo.runtime.parallel import limit_library_threads

log = get_logger(__name__)

_METHODS_NAME = "methods.txt"


@define_command(ExportOptions)
def export(options: ExportOptions) -> tuple[Path, ...]:
    """
    Returns
    -------
    tuple of Path
        The files that were written, starting with `output`, or with a model's methods.txt.
    """
    source = options.source
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() == MODEL_SUFFIX:
        return _export_model(options).list_existing_files()
    exporter = _EXPORTERS.get(Path(options.output).suffix.lower())
    if exporter is None:
        suffixes = ", ".join(_EXPORTERS)
        raise OptionError(t"For a map, set `output` to a name that ends in one of: {suffixes}.")
    with limit_library_threads():
        return exporter(_open_class_map(source, options), options).list_existing_files()


def _open_class_map(path: PathLike, options: ExportOptions) -> MapFile:
    if open_quantity_map(path):
        raise DataError(
            t"{path} is a map of contents or cover, and has no classes. Export the class map of "
            t"its grades, which 'hsgeo predict' with `breaks` or 'hsgeo classify' writes."
        )
    (map_file,) = apply_legend([MapFile.from_path(path)], read_user_legend(options))
    return map_file


def _validate_output(
    map_file: MapFile, options: ExportOptions, sidecars: tuple[str, ...] = ()
) -> Output:
    input_files = [*options.list_input_files(), *map_file.files]
    return Output.create_validated(options.output, sidecars, input_files, options.overwrite)


def _warn_of_caveats(map_file: MapFile) -> list[str]:
    caveats = [translate_label(caveat) for caveat in collect_caveats(map_file)]
    for caveat in caveats:
        log.warning(caveat)
    return caveats


def _export_polygons(map_file: MapFile, options: ExportOptions) -> Output:
    from hsgeo.analysis.patch_polygons import build_patch_polygons
    from hsgeo.report.export.polygon_layer import list_polygon_sidecars, write_polygon_layer

    options.refuse_options(["title", ReferenceOptions], t"`output` is a polygon layer.")
    if not map_file.grid.is_georeferenced:
        raise GeoreferenceError(
            t"{map_file.name} is not georeferenced, so its polygons would have no location or "
            t"area. Georeference it."
        )
    sidecars = list_polygon_sidecars(Path(options.output), map_file)
    output = _validate_output(map_file, options, sidecars)
    batches = build_patch_polygons(map_file, read_map_overlay(map_file, options))
    legend = measure_areas(map_file, AreasOptions(map_file.name)).legend
    with output.stage_files() as stage:
        write_polygon_layer(stage, map_file, legend, batches, _warn_of_caveats(map_file))
    return output


def _export_workbook(map_file: MapFile, options: ExportOptions) -> Output:
    output = _validate_output(map_file, options)
    areas = measure_areas(map_file, AreasOptions.from_options(options, map=map_file.name))
    _warn_of_caveats(map_file)
    with output.stage_files() as stage:
        write_area_workbook(stage.path, map_file, areas, options.title)
    return output


def _export_map_sheet(map_file: MapFile, options: ExportOptions) -> Output:
    from hsgeo.report.export.map_sheet import write_map_sheet

    options.refuse_options([ReferenceOptions], t"`output` is a map sheet.")
    output = _validate_output(map_file, options)
    zones = Zones.from_options(options)
    areas = measure_areas(map_file, AreasOptions(map_file.name))
    with output.stage_files() as stage:
        write_map_sheet(
            stage.path,
            title=options.title or format_default_title(map_file),
            map_file=map_file,
            areas=areas,
            zones=zones,
            caveats=_warn_of_caveats(map_file),
            is_change_map=recover_changes(map_file, areas) is not None,
        )
    return output


def _export_model(options: ExportOptions) -> Output:
    from hsgeo.model.serialization import resolve_model
    from hsgeo.report.export.methods import write_methods
    from hsgeo.report.export.model_figures import FIGURE_SUFFIXES, list_captions, write_figures

    map_options = ("title", "legend", "encoding", ZoneOptions, ReferenceOptions)
    options.refuse_options(map_options, t"It is for a map, and the input is a model.")
    directory = Path(options.output)
    if not directory.is_dir() and (directory.exists() or directory.suffix.lower() in _EXPORTERS):
        raise OutputError(t"A model is exported as several files. Set `output` to a directory.")
    model = resolve_model(options.source)
    captions = list_captions(model)
    sidecars = tuple(stem + suffix for stem in captions for suffix in FIGURE_SUFFIXES)
    output = Output.create_validated(
        directory / _METHODS_NAME, sidecars, options.list_input_files(), options.overwrite
    )
    with output.stage_files() as stage:
        write_figures(stage, model)
        write_methods(stage.path, model, captions)
    return output


_EXPORTERS = {
    ".gpkg": _export_polygons,
    ".shp": _export_polygons,
    WORKBOOK_SUFFIX: _export_workbook,
    ".pdf": _export_map_sheet,
    ".png": _export_map_sheet,
    ".svg": _export_map_sheet,
}
