"""Write a map of any type, with its sidecars: tables, styles and the report."""

from hsgeo.analysis.areas import AREAS_SIDECAR, GROUP_AREAS_SIDECAR, AreaTable
from hsgeo.analysis.legend_matching import warn_of_ungrouped_classes
from hsgeo.analysis.results import MapResult
from hsgeo.errors import DataError
from hsgeo.inference.cover import COMPOSITE_BAND_NUMBERS, FractionMapType
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.map_type import MapType
from hsgeo.inference.map_writer import write_map
from hsgeo.inference.regression import GRADES_SIDECAR
from hsgeo.io.atomic_output import RASTER_SIDECARS, REPORT_SIDECAR, Output
from hsgeo.io.raster.overview import read_overview
from hsgeo.io.raster.styles import (
    AUX_SIDECAR,
    QML_SIDECAR,
    write_aux,
    write_composite_qml,
    write_qml,
    write_ramp_qml,
)
from hsgeo.messages import get_logger
from hsgeo.report.tables import (
    NORMALIZATION_SIDECAR,
    ZONAL_STATISTICS_SIDECAR,
    write_grade_areas,
    write_normalizations,
    write_zonal_statistics,
)

log = get_logger(__name__)

MAP_SIDECARS = (
    AREAS_SIDECAR,
    GROUP_AREAS_SIDECAR,
    ZONAL_STATISTICS_SIDECAR,
    NORMALIZATION_SIDECAR,
    REPORT_SIDECAR,
    QML_SIDECAR,
    *RASTER_SIDECARS,
)
_GRADES_QML_SIDECAR = "{stem}.grades.qml"
_GRADES_AUX_SIDECAR = f"{GRADES_SIDECAR}.aux.xml"
GRADE_SIDECARS = (GRADES_SIDECAR, _GRADES_QML_SIDECAR, _GRADES_AUX_SIDECAR, f"{GRADES_SIDECAR}.ovr")

# The color ramp spans this many standard deviations on each side of the mean.
_RAMP_STANDARD_DEVIATIONS = 2.5
_UNRECOGNIZED_WARNING_PERCENT = 10


def write_map_files(
    job: MapJob, map_type: MapType, stage: Output, min_area_ha: float = 0
) -> MapResult:
    """Write the rasters of `map_type` and their `MAP_SIDECARS` to `stage`."""
    result = write_map(job, map_type, stage, _list_sidecars(job, map_type), min_area_ha)
    _check_coverage(result)
    style_path = stage.get_sidecar_path(QML_SIDECAR)
    if isinstance(map_type, FractionMapType):
        _write_class_areas(stage, result.areas[0])
        write_composite_qml(style_path, COMPOSITE_BAND_NUMBERS)
    elif map_type.rasters[0].legend:
        legend = result.legends[0]
        _write_class_areas(stage, result.areas[0])
        write_qml(style_path, legend)
        write_aux(stage.get_sidecar_path(AUX_SIDECAR), legend)
    else:
        write_grade_areas(stage, result.contents)
        first = result.contents[0]
        ramp_range = first.statistics.compute_display_range(_RAMP_STANDARD_DEVIATIONS)
        write_ramp_qml(style_path, *ramp_range, first.unit)
        if _has_grade_raster(map_type):
            write_qml(stage.get_sidecar_path(_GRADES_QML_SIDECAR), result.legends[0])
            write_aux(stage.get_sidecar_path(_GRADES_AUX_SIDECAR), result.legends[0])
    write_zonal_statistics(stage, result.contents)
    write_normalizations(stage, result.normalizations)
    if job.options.report:
        _write_report(stage, map_type, result)
    return result


def _list_sidecars(job: MapJob, map_type: MapType) -> tuple[str, ...]:
    """Return the patterns of the sidecars that `write_map_files` will write."""
    main, *other_rasters = map_type.rasters
    is_written = {
        AREAS_SIDECAR: True,
        QML_SIDECAR: True,
        AUX_SIDECAR: bool(main.legend),
        _GRADES_QML_SIDECAR: _has_grade_raster(map_type),
        _GRADES_AUX_SIDECAR: _has_grade_raster(map_type),
        GROUP_AREAS_SIDECAR: bool(map_type.legends[0].groups),
        ZONAL_STATISTICS_SIDECAR: bool(job.zones and map_type.quantities),
        NORMALIZATION_SIDECAR: any(result.is_applied for result in job.normalizations),
        REPORT_SIDECAR: job.options.report,
    }
    return (*filter(is_written.get, is_written), *(raster.pattern for raster in other_rasters))


def _has_grade_raster(map_type: MapType) -> bool:
    return any(raster.pattern == GRADES_SIDECAR for raster in map_type.rasters)


def _write_report(stage: Output, map_type: MapType, result: MapResult) -> None:
    from hsgeo.report.page import write_cover_report, write_map_report

    path = stage.get_sidecar_path(REPORT_SIDECAR)
    if isinstance(map_type, FractionMapType):
        composite = read_overview(stage.path, COMPOSITE_BAND_NUMBERS, result.quicklook.step)
        write_cover_report(path, map_type.model.record.caveat, result, composite)
    else:
        write_map_report(path, map_type.model, result)


def _check_coverage(result: MapResult) -> None:
    """Refuse an empty map, and warn if a large fraction of it has no prediction."""
    name, table = result.name, result.areas[0]
    if not table.total.pixels:
        raise DataError(t"{name}: no unmasked pixel has data in all of the model's bands.")
    if table.unrecognized_percent > _UNRECOGNIZED_WARNING_PERCENT:
        log.warning(
            t"{table.unrecognized_percent:.0f}% of {name} is outside the training distribution, "
            t"and is marked as unrecognised. Add samples of those surfaces, or set `extrapolate`."
        )
    if result.contents and not result.contents[0].statistics.pixels:
        log.warning(t"No pixel of {name} has a value: all are masked or unrecognised.")


def _write_class_areas(stage: Output, areas: AreaTable) -> None:
    warn_of_ungrouped_classes(areas.legend)
    areas.write_csv(
        stage.get_sidecar_path(AREAS_SIDECAR), stage.get_sidecar_path(GROUP_AREAS_SIDECAR)
    )
