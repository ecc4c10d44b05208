"""The ``cover`` command."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.results import MappedContent
from hsgeo.api.command import define_command
from hsgeo.api.map_files import MAP_SIDECARS, write_map_files
from hsgeo.api.map_preview import DisplayedMap, Preview, render_composite
from hsgeo.api.signatures.mapping import CoverOptions
from hsgeo.api.table_inputs import find_table, write_predictions
from hsgeo.inference.batch import BatchResult
from hsgeo.inference.cover import BAND_NAMES, COMPOSITE_BAND_NUMBERS, FractionMapType
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.output_plan import MapProduct, OutputPlan
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.normalization import Normalization
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.model.pretrained.grades import CoverModel
from hsgeo.options.samples import TableOptions
from hsgeo.readers.registry import list_scenes

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)


@dataclass(frozen=True)
class CoverMap(DisplayedMap):
    """A cover map's path, all files written with it, and its statistics.

    `areas` lists the grades and the masked surfaces. `fractions` has the statistics of each band,
    by name, over the pixels in which land is visible.
    """

    path: Path
    files: tuple[Path, ...]
    areas: AreaTable
    fractions: Mapping[str, MappedContent]
    normalizations: tuple[Normalization, ...] = ()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table of `areas`."""
        return self.areas.to_dataframe()

    def _render_preview(self) -> Preview:
        names = [BAND_NAMES[number - 1] for number in COMPOSITE_BAND_NUMBERS]
        return render_composite(self.path, COMPOSITE_BAND_NUMBERS, names)


@define_command(CoverOptions)
def cover(options: CoverOptions) -> "CoverMap | BatchResult | pd.DataFrame":
    """
    Returns
    -------
    CoverMap, BatchResult or pandas.DataFrame
        A map has the bands ``green_vegetation``, ``dry_vegetation``, ``bare`` and ``uncertainty``.
        A table keeps its rows and attributes, and gains those columns and ``predicted_class``. Its
        ``flag`` gives the reason for which a map would have excluded a row.
    """
    model = CoverModel.from_breaks(options.breaks_percent)
    if (table := find_table(options.source, options)) is not None:
        from hsgeo.inference.cover_table import estimate_table_cover

        table_options = TableOptions.from_options(options)
        estimate = partial(estimate_table_cover, table, model, options.extrapolate, table_options)
        predictions = write_predictions(estimate, options.output, options)
        log.warning(translate_label(model.record.caveat))
        return predictions

    scenes = list_scenes(options.source, options)
    plan = OutputPlan(scenes, options.output, "_cover.tif", MAP_SIDECARS, options)
    write_files = partial(_write_files, map_type=FractionMapType(model, options.extrapolate))
    return plan.write_maps(MapProduct(model, "fractions", write_files))


def _write_files(job: MapJob, stage: Output, map_type: FractionMapType) -> CoverMap:
    result = write_map_files(job, map_type, stage)
    fractions = {content.name: content for content in result.contents}
    return CoverMap(stage.path, (), result.areas[0], fractions)
