"""The ``predict`` command."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsgeo.analysis.results import MappedContent, tabulate_contents
from hsgeo.api.command import define_command
from hsgeo.api.map_files import GRADE_SIDECARS, MAP_SIDECARS, write_map_files
from hsgeo.api.map_preview import DisplayedMap, Preview, render_ramp
from hsgeo.api.signatures.mapping import BareSoilOptions, PredictOptions
from hsgeo.api.table_inputs import find_table, write_predictions
from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.salinity import SALINITY_GRADES, get_salinity_scale
from hsgeo.errors import OptionError
from hsgeo.inference.batch import BatchResult
from hsgeo.inference.device import assign_device
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.output_plan import MapProduct, OutputPlan
from hsgeo.inference.regression import ContentMapType, PredictionSettings
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.normalization import Normalization
from hsgeo.messages import get_logger
from hsgeo.model.content_limits import check_skill
from hsgeo.model.serialization import resolve_model
from hsgeo.model.types import ContentModel, Model
from hsgeo.options.mapping import MapOptions
from hsgeo.options.samples import TableOptions
from hsgeo.readers.registry import list_scenes

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)


@dataclass(frozen=True)
class ContentMap(DisplayedMap):
    """A content map's path, all files written with it, each target's statistics and its model."""

    path: Path
    files: tuple[Path, ...]
    contents: tuple[MappedContent, ...]
    model: ContentModel
    normalizations: tuple[Normalization, ...] = ()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the area of each grade of each target."""
        return tabulate_contents(self.contents)

    def _render_preview(self) -> Preview:
        return render_ramp(self.path, self.contents[0].unit)


@define_command(PredictOptions)
def predict(options: PredictOptions) -> "ContentMap | BatchResult | pd.DataFrame":
    """
    Returns
    -------
    ContentMap, BatchResult or pandas.DataFrame
        A map has three bands for each target: the value and its lower and upper bounds. A table
        keeps its rows and attributes, and gains ``<target>_predicted``, ``_lower`` and ``_upper``.
        Its ``flag`` gives the reason for which a map would have excluded a row.
    """
    model, settings = _resolve_model(options)
    if (table := find_table(options.source, options)) is not None:
        return _predict_table(table, model, settings, options)

    if not isinstance(model, ContentModel):
        raise OptionError(t"`model` predicts classes. Map a scene with 'hsgeo classify'.")
    check_skill(model, is_refused=not options.force)
    scenes = list_scenes(options.source, options)
    plan = OutputPlan(
        scenes, options.output, "_contents.tif", (*MAP_SIDECARS, *GRADE_SIDECARS), options
    )
    map_type = ContentMapType(model, settings, bool(options.extrapolate))
    write_files = partial(_write_files, map_type=map_type)
    return plan.write_maps(MapProduct(model, settings, write_files))


def _resolve_model(options: PredictOptions) -> tuple[Model, PredictionSettings]:
    model = assign_device(resolve_model(options.model), options.device)
    if not isinstance(model, ContentModel):
        regression_options = ("target", "breaks", "level", BareSoilOptions)
        options.refuse_options(regression_options, t"`model` predicts classes.")
        return model, PredictionSettings(options.level, [], None)
    if target := options.target:
        model = model.select_targets([target] if isinstance(target, str) else target)
    if len(options.breaks) and len(model.targets) > 1:
        raise OptionError(t"`breaks` apply to one target. Select it with `target`.")
    limits = _resolve_bare_soil_limits(model, options)
    settings = PredictionSettings(options.level, [entry.breaks for entry in model.targets], limits)
    if isinstance(options.breaks, str):
        name, unit = model.targets[0].name, model.targets[0].unit
        scale = get_salinity_scale(name, unit)
        log.warning(scale.caveat)
        settings = replace(settings, breaks=[scale.convert_breaks(unit)], names=SALINITY_GRADES)
    elif len(options.breaks):
        settings = replace(settings, breaks=[sorted(set(options.breaks))])
    return model, replace(settings, with_grade_raster=len(options.breaks) > 0)


def _resolve_bare_soil_limits(
    model: ContentModel, options: BareSoilOptions
) -> BareSoilLimits | None:
    limits = {
        "max_ndvi": options.max_ndvi,
        "max_ndwi": options.max_ndwi,
        "max_cai": options.max_cai,
    }
    overrides = {name: limit for name, limit in limits.items() if limit is not None}
    if options.bare_soil is False or not (options.bare_soil or overrides or model.bare_soil):
        return None
    return replace(model.bare_soil or BareSoilLimits(), **overrides)


def _write_files(job: MapJob, stage: Output, map_type: ContentMapType) -> ContentMap:
    result = write_map_files(job, map_type, stage)
    return ContentMap(stage.path, (), result.contents, map_type.model)


def _predict_table(
    source: Any, model: Model, settings: PredictionSettings, options: PredictOptions
) -> "pd.DataFrame":
    from hsgeo.inference.table import predict_table

    reason = t"It is for a scene, and the input is a table of spectra."
    options.refuse_options(["breaks", "force"], reason)
    if isinstance(model, ContentModel):
        check_skill(model, is_refused=False)
    table_options = TableOptions.from_options(options)
    map_options = MapOptions.from_options(options)
    predict_rows = partial(predict_table, source, model, settings, table_options, map_options)
    return write_predictions(predict_rows, options.output, options)
