"""The signatures of the commands that analyse finished maps."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hsgeo.api.signatures.shared import MAX_SUGGESTED_SAMPLES, declare_output
from hsgeo.errors import OptionError
from hsgeo.options.declaration import Kind, Option
from hsgeo.options.execution import ExecutionOptions, OutputOptions, ReportOptions, SeedOptions
from hsgeo.options.mapping import ZoneOptions
from hsgeo.options.samples import CrsOptions, JoinOptions, LayerOptions, LegendOptions
from hsgeo.options.types import PathLike, TableSource


@dataclass(frozen=True, kw_only=True)
class ReferenceOptions(CrsOptions, JoinOptions, LayerOptions):
    reference: Annotated[
        TableSource | None,
        Option(
            Kind.FEATURES,
            "Reference points",
            "Random points with known classes, from which areas are corrected for map errors, with "
            "95% confidence intervals.",
        ),
    ] = None
    target: Annotated[
        str | None,
        Option(
            Kind.COLUMN,
            "Class field",
            "The reference points' column of true classes.",
            column_of="reference",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reference is None:
            reference_options = ("target", CrsOptions, JoinOptions, LayerOptions)
            self.refuse_options(reference_options, t"It requires `reference`.")


@dataclass(frozen=True)
class AreasOptions(OutputOptions, ZoneOptions, LegendOptions, ReferenceOptions):
    """Measure the area of each class of a map on the WGS 84 ellipsoid."""

    map: Annotated[PathLike, Option(Kind.RASTER, "Class map", "A single-band integer raster.")]
    _: KW_ONLY
    output: Annotated[
        PathLike | None, declare_output("Areas", "The CSV file or Excel workbook (.xlsx) to write.")
    ] = None


@dataclass(frozen=True)
class ChangeOptions(
    OutputOptions,
    ZoneOptions,
    LegendOptions,
    ReportOptions,
    SeedOptions,
    CrsOptions,
    JoinOptions,
    LayerOptions,
    ExecutionOptions,
):
    """Map the change between two maps of classes, contents or cover, with gains and losses.

    Classes are matched by name. Pixels that are missing, unrecognised, or covered by cloud, snow
    or shadow at either date are excluded.
    """

    before: Annotated[
        PathLike, Option(Kind.RASTER, "Earlier map", "The earlier map, whose grid the result has.")
    ]
    after: Annotated[PathLike, Option(Kind.RASTER, "Later map", "The later map of the same area.")]
    _: KW_ONLY
    output: Annotated[PathLike, declare_output("Change map", "The GeoTIFF to write.")]
    reference: Annotated[
        TableSource | None,
        Option(
            Kind.FEATURES,
            "Reference points",
            "Random points with known classes at both dates, from which areas of change are "
            "corrected for map errors, with 95% confidence intervals.",
        ),
    ] = None
    target: Annotated[
        Sequence[str],
        Option(
            Kind.COLUMN,
            "Class fields, the earlier first",
            "The reference points' two columns of true classes, the earlier first. By default "
            "label_before and label_after.",
            multiple=True,
            column_of="reference",
        ),
    ] = ()
    suggest_samples: Annotated[
        int,
        Option(
            Kind.INTEGER,
            "Points to label",
            "Also write this many random points to label, stratified by transition.",
            minimum=0,
            maximum=MAX_SUGGESTED_SAMPLES,
        ),
    ] = 0
    max_shift: Annotated[
        float,
        Option(
            Kind.NUMBER,
            "Maximum shift in pixels",
            "Refuse maps whose contents are shifted by more than this many pixels.",
            metavar="PIXELS",
            minimum=0,
        ),
    ] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reference is None:
            reference_options = ("target", CrsOptions, JoinOptions, LayerOptions)
            self.refuse_options(reference_options, t"It requires `reference`.")
        elif isinstance(self.target, str) or len(self.target) not in (0, 2):
            raise OptionError(
                t"Set `target` twice: to the columns of true classes at the earlier date, and then "
                t"at the later date."
            )
