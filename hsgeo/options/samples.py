"""Options for reading samples, tables and legends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.execution import ExecutionOptions
from hsgeo.options.scenes import BandOptions
from hsgeo.options.types import PathLike, TableSource, Values


@dataclass(frozen=True, kw_only=True)
class EncodingOptions(OptionGroup):
    encoding: Annotated[
        str | None,
        Option(
            Kind.TEXT, "Text encoding", "The text encoding of tables and shapefiles, such as gbk."
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class LayerOptions(EncodingOptions):
    layer: Annotated[
        str | None,
        Option(Kind.TEXT, "Layer or sheet", "The layer or sheet to read, if the file has several."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class LegendOptions(EncodingOptions):
    legend: Annotated[
        PathLike | None,
        Option(Kind.FILE, "Legend", "A CSV file of class names, codes, colours and groups."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class JoinOptions(OptionGroup):
    join: Annotated[
        TableSource | None,
        Option(
            Kind.FILE,
            "Laboratory results",
            "A table of laboratory results, joined to the samples by id.",
        ),
    ] = None
    join_on: Annotated[
        str | None,
        Option(
            Kind.TEXT,
            "Join columns",
            "The id column of both tables, or that of the samples and that of the results. By "
            "default each table's id column, or else its first.",
            metavar="COLUMN[=COLUMN]",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.join is None:
            self.refuse_options(["join_on"], t"It requires `join`.")


@dataclass(frozen=True, kw_only=True)
class SpectraOptions(OptionGroup):
    """The interpretation of a table of spectra."""

    values: Annotated[
        Values | None,
        Option(
            Kind.CHOICE,
            "Values in a table of spectra",
            "The quantity in a table of spectra. Absorbance is log10(1/R). By default reflectance "
            "in training, and in prediction the quantity that the model was trained on.",
        ),
    ] = None
    average: Annotated[
        str | int | None,
        Option(
            Kind.TEXT,
            "Average repeated spectra",
            'Average the spectra with equal values in this column, or every N rows, or with "names"'
            " those whose ids differ only in a trailing number.",
            metavar="COLUMN|N|names",
        ),
    ] = None
    splice: Annotated[
        Sequence[float] | str | None,
        Option(
            Kind.NUMBER_LIST,
            "Splice wavelengths",
            "Correct the offsets at these wavelengths, where a spectrometer's detectors meet. With "
            '"auto", at those that ASD files declare.',
            metavar="NM,NM|auto",
            keywords=("auto",),
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class CrsOptions(OptionGroup):
    samples_crs: Annotated[
        Any,
        Option(
            Kind.CRS,
            "Coordinate system of the samples",
            "The samples' coordinate system, such as EPSG:4326. It overrides that of the file.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class LabelRasterOptions(OptionGroup):
    label_nodata: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Unlabelled value",
            "The value of unlabelled pixels in a label raster that declares no nodata value.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class TableOptions(LayerOptions, JoinOptions, SpectraOptions, BandOptions):
    """All options for reading a table, which may contain spectra."""


@dataclass(frozen=True, kw_only=True)
class SampleOptions(CrsOptions, LabelRasterOptions, TableOptions, ExecutionOptions):
    """All options for extracting the spectra of samples."""
