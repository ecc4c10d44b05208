"""The ``change`` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.analysis.alignment import Alignment
from hsgeo.analysis.change import ClassMapPair, map_change
from hsgeo.analysis.change_matrix import Changes
from hsgeo.analysis.content_change import DIRECTION_LEGEND, ContentChanges, map_content_change
from hsgeo.analysis.legend_matching import apply_legend
from hsgeo.analysis.sample_design import (
    CHANGE_LABEL_COLUMNS,
    SUGGESTED_SAMPLES,
    require_unlabelled,
    write_suggestions,
)
from hsgeo.api.command import define_command
from hsgeo.api.map_preview import DisplayedMap, Preview, render_classes
from hsgeo.api.signatures.analysis import ChangeOptions
from hsgeo.errors import DataError
from hsgeo.io.atomic_output import RASTER_SIDECARS, REPORT_SIDECAR, Output, require_geotiff_suffix
from hsgeo.io.raster.class_map import MapFile, collect_caveats
from hsgeo.io.raster.quantity_map import QuantityMap, open_quantity_map
from hsgeo.io.raster.styles import AUX_SIDECAR, QML_SIDECAR, write_aux, write_qml
from hsgeo.io.table.legend import read_user_legend
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.options.samples import SampleOptions
from hsgeo.report.tables import (
    CHANGE_SIDECARS,
    write_change_tables,
    write_grade_areas,
    write_zonal_statistics,
)
from hsgeo.runtime.parallel import limit_library_threads
from hsgeo.stats.area_estimation import PROBABILITY_SAMPLE_CAVEAT

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

_SIDECARS = (*CHANGE_SIDECARS, REPORT_SIDECAR, QML_SIDECAR, *RASTER_SIDECARS)


@dataclass(frozen=True)
class ChangeMap(DisplayedMap):
    """A change map's path, all files written with it, and its statistics."""

    path: Path
    files: tuple[Path, ...]
    changes: Changes | ContentChanges

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table of `changes`."""
        return self.changes.to_dataframe()

    def _render_preview(self) -> Preview:
        if isinstance(self.changes, ContentChanges):
            return render_classes(self.path, DIRECTION_LEGEND, band_number=2)
        return render_classes(self.path, self.changes.areas.legend)


@define_command(ChangeOptions)
def change(options: ChangeOptions) -> ChangeMap:
    """
    Returns
    -------
    ChangeMap
        For class maps, its ``changes`` contain the transition matrix, the net change of each class
        and group, ``zones`` and ``adjusted``. For content or cover maps, they contain ``contents``.
    """
    before, after = open_quantity_map(options.before), open_quantity_map(options.after)
    if before and after:
        return _compare_quantity_maps(before, after, options)
    if quantity_map := before or after:
        raise DataError(
            t"{quantity_map.file.name} is a map of contents or cover, but the other map has "
            t"classes. Compare two maps of the same type."
        )
    return _compare_class_maps(options)


@limit_library_threads()
def _compare_class_maps(options: ChangeOptions) -> ChangeMap:
    maps = [MapFile.from_path(options.before), MapFile.from_path(options.after)]
    before, after = apply_legend(maps, read_user_legend(options))
    output = _validate_output(before, after, options)
    samples_output = None
    if options.suggest_samples:
        path = output.get_sidecar_path(SUGGESTED_SAMPLES)
        require_unlabelled(path)
        samples_output = Output.create_validated(
            path, (), options.list_input_files(), options.overwrite
        )
    pair = ClassMapPair.from_alignment(Alignment.from_maps(before, after, options))
    caveats = _warn_of_caveats(before, after)

    with output.stage_files() as stage:
        changes, quicklook = map_change(pair, stage.path, options.max_shift, options.workers)
        if options.reference is not None:
            from hsgeo.analysis.change_accuracy import adjust_changes
            from hsgeo.analysis.reference_points import ReferencePoints

            points = ReferencePoints.from_source(
                options.reference,
                MapFile.from_path(stage.path),
                SampleOptions.from_options(options),
            )
            changes = adjust_changes(changes, pair, points, options.target)
            log.warning(PROBABILITY_SAMPLE_CAVEAT)
        write_change_tables(stage, changes)
        write_qml(stage.get_sidecar_path(QML_SIDECAR), changes.areas.legend)
        write_aux(stage.get_sidecar_path(AUX_SIDECAR), changes.areas.legend)
        if options.report:
            from hsgeo.report.page import write_change_report

            path, paths = stage.get_sidecar_path(REPORT_SIDECAR), (options.before, options.after)
            write_change_report(path, paths, caveats, changes, quicklook)
    files = output.list_existing_files()
    if samples_output:
        with samples_output.stage_files() as stage:
            write_suggestions(
                MapFile.from_path(output.path),
                changes.areas,
                options.suggest_samples,
                options.seed,
                stage.path,
                CHANGE_LABEL_COLUMNS,
            )
        files += (samples_output.path,)
    return ChangeMap(output.path, files, changes)


@limit_library_threads()
def _compare_quantity_maps(
    before: QuantityMap, after: QuantityMap, options: ChangeOptions
) -> ChangeMap:
    class_options = ("legend", "reference", "suggest_samples")
    options.refuse_options(class_options, t"It is for class maps.")
    output = _validate_output(before.file, after.file, options)
    alignment = Alignment.from_maps(before.file, after.file, options)
    caveats = _warn_of_caveats(before.file, after.file)

    with output.stage_files() as stage:
        changes, quicklook = map_content_change(
            before, after, alignment, stage.path, options.max_shift, options.workers
        )
        write_grade_areas(stage, changes.contents)
        write_zonal_statistics(stage, changes.contents)
        write_qml(stage.get_sidecar_path(QML_SIDECAR), DIRECTION_LEGEND, band_number=2)
        if options.report:
            from hsgeo.report.page import write_content_change_report

            path, paths = stage.get_sidecar_path(REPORT_SIDECAR), (options.before, options.after)
            write_content_change_report(path, paths, caveats, changes, quicklook)
    return ChangeMap(output.path, output.list_existing_files(), changes)


def _validate_output(before: MapFile, after: MapFile, options: ChangeOptions) -> Output:
    input_files = [*options.list_input_files(), *before.files, *after.files]
    path = require_geotiff_suffix(options.output)
    return Output.create_validated(path, _SIDECARS, input_files, options.overwrite)


def _warn_of_caveats(before: MapFile, after: MapFile) -> list[str]:
    caveats = collect_caveats(before, after)
    for caveat in caveats:
        log.warning(translate_label(caveat))
    return caveats
