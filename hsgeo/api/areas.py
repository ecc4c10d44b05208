"""The ``areas`` command."""

from pathlib import Path

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.legend_matching import apply_legend
from hsgeo.api.area_tables import WORKBOOK_SUFFIX, measure_areas, write_area_workbook
from hsgeo.api.command import define_command
from hsgeo.api.signatures.analysis import AreasOptions
from hsgeo.errors import OptionError
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.class_map import MapFile, collect_caveats
from hsgeo.io.table.legend import read_user_legend
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.options.types import PathLike
from hsgeo.report.tables import AREA_SIDECARS, write_area_tables
from hsgeo.stats.area_estimation import PROBABILITY_SAMPLE_CAVEAT

log = get_logger(__name__)


@define_command(AreasOptions)
def areas(options: AreasOptions) -> AreaTable:
    """
    Returns
    -------
    AreaTable
        With `reference`, its ``adjusted`` contains the corrected areas and the map's accuracy. So
        does that of each of its ``zones`` that contains a reference point.
    """
    (map_file,) = apply_legend([MapFile.from_path(options.map)], read_user_legend(options))
    output = None
    sidecars = list_area_sidecars(options.output)
    if options.output:
        input_files = [*options.list_input_files(), *map_file.files]
        output = Output.create_validated(options.output, sidecars, input_files, options.overwrite)

    table = measure_areas(map_file, options)
    map_caveats = [translate_label(caveat) for caveat in collect_caveats(map_file)]
    for caveat in [PROBABILITY_SAMPLE_CAVEAT] if table.adjusted else map_caveats:
        log.warning(caveat)

    if output:
        with output.stage_files() as stage:
            if _is_workbook(output.path):
                write_area_workbook(stage.path, map_file, table)
            else:
                write_area_tables(stage, table)
    return table


def list_area_sidecars(output: PathLike | None) -> tuple[str, ...]:
    """Return the sidecar patterns of `output`. A workbook contains all tables."""
    return () if output is None or _is_workbook(output) else AREA_SIDECARS


def _is_workbook(output: PathLike) -> bool:
    suffix = Path(output).suffix.lower()
    if suffix in (".xls", ".xlsm", ".ods"):
        raise OptionError(t"hsgeo does not write {suffix} files. Set `output` to .xlsx or .csv.")
    return suffix == WORKBOOK_SUFFIX
