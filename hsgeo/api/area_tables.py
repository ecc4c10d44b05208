"""Measure a finished map and write its workbook, for the ``areas`` and ``export`` commands."""

from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.analysis.areas import AreaCounter, AreaTable
from hsgeo.analysis.legend_matching import warn_of_ungrouped_classes
from hsgeo.analysis.stored_results import (
    list_area_estimates,
    read_stored_estimates,
    recover_changes,
)
from hsgeo.analysis.zones import read_overlay
from hsgeo.api.signatures.analysis import AreasOptions
from hsgeo.errors import OptionError
from hsgeo.io.paths import redact_url
from hsgeo.io.raster.boundary import read_boundary
from hsgeo.io.raster.class_map import MapFile, collect_caveats
from hsgeo.language import translate_label
from hsgeo.options.mapping import ZoneOptions
from hsgeo.options.samples import SampleOptions
from hsgeo.runtime.parallel import limit_library_threads

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

WORKBOOK_SUFFIX = ".xlsx"


def read_map_overlay(map_file: MapFile, options: ZoneOptions) -> Overlay | None:
    """Return the zones in `options` on the grid of `map_file`, or None if there are none."""
    boundary = None if options.zones is None else read_boundary(map_file, map_file.grid)
    return read_overlay(map_file.grid, options, boundary)


@limit_library_threads()
def measure_areas(map_file: MapFile, options: AreasOptions) -> AreaTable:
    """Return the areas of `map_file`, with any zones and reference points in `options`."""
    target = _resolve_target(options)
    overlay = read_map_overlay(map_file, options)
    counter = AreaCounter(map_file.grid, map_file.name, overlay, len(map_file.classes))
    for window, codes, valid_mask in map_file.iter_windows():
        counter.add_window(
            window, codes, valid_mask, overlay.compute_coverage(window) if overlay else None
        )
    table = counter.build_table(map_file.classes, map_file.nodata)
    warn_of_ungrouped_classes(table.legend)
    if options.reference is None or target is None:
        return table
    from hsgeo.analysis.accuracy import adjust_areas
    from hsgeo.analysis.reference_points import ReferencePoints

    sample_options = SampleOptions.from_options(options)
    points = ReferencePoints.from_source(options.reference, map_file, sample_options)
    return adjust_areas(table, points, target, overlay)


def _resolve_target(options: AreasOptions) -> str | None:
    if options.reference is None:
        return None
    from hsgeo.io.sources import find_default_target

    if target := options.target or find_default_target(options.reference):
        return target
    raise OptionError(t"`reference` requires `target`, the column of true classes.")


def format_default_title(map_file: MapFile) -> str:
    return Path(redact_url(map_file.name)).stem


def write_area_workbook(
    path: Path, map_file: MapFile, areas: AreaTable, title: str | None = None
) -> None:
    """Write `areas`, with the changes and the corrected areas that `map_file` has."""
    from hsgeo.report.export.workbook import write_workbook

    changes = recover_changes(map_file, areas)
    write_workbook(
        path,
        title=title or format_default_title(map_file),
        areas=areas,
        changes=changes,
        estimates=list_area_estimates(areas) or read_stored_estimates(map_file, areas, changes),
        caveats=[translate_label(caveat) for caveat in collect_caveats(map_file)],
    )
