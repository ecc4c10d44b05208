"""The signature of the ``export`` command."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hsgeo.api.signatures.analysis import ReferenceOptions
from hsgeo.api.signatures.shared import ModelSource, declare_output
from hsgeo.options.declaration import Kind, Option
from hsgeo.options.execution import OutputOptions
from hsgeo.options.mapping import ZoneOptions
from hsgeo.options.samples import LegendOptions
from hsgeo.options.types import PathLike


@dataclass(frozen=True)
class ExportOptions(OutputOptions, ZoneOptions, LegendOptions, ReferenceOptions):
    """Export a map as polygons, a workbook or a map sheet, or a model's figures and methods."""

    source: Annotated[
        ModelSource,
        Option(
            Kind.RASTER,
            "Map or model",
            "A map of classes, grades or change, or a model from 'hsgeo train'.",
            metavar="MAP|MODEL",
        ),
    ]
    _: KW_ONLY
    output: Annotated[
        PathLike,
        declare_output(
            "Output",
            "For a map: polygons (.gpkg or .shp), a workbook (.xlsx) or a map sheet (.pdf, .png or "
            ".svg). For a model: a directory.",
        ),
    ]
    title: Annotated[
        str | None,
        Option(
            Kind.TEXT,
            "Title",
            "The title of a map sheet or workbook. By default the map's file name.",
            metavar="TEXT",
        ),
    ] = None
