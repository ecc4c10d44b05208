"""Options for writing maps and measuring their areas."""

from dataclasses import dataclass
from typing import Annotated

from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.execution import ClusterOptions, OutputOptions, ReportOptions
from hsgeo.options.normalization import NormalizationOptions
from hsgeo.options.samples import EncodingOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import TableSource


@dataclass(frozen=True, kw_only=True)
class ZoneOptions(EncodingOptions):
    zones: Annotated[
        TableSource | None,
        Option(Kind.POLYGONS, "Zones", "Polygons for each of which statistics are computed."),
    ] = None
    zone_field: Annotated[
        str | None,
        Option(
            Kind.COLUMN,
            "Zone names",
            "The column of zone names. By default zones are named by row number.",
            column_of="zones",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.zones is None:
            self.refuse_options(["zone_field"], t"It requires `zones`.")


@dataclass(frozen=True, kw_only=True)
class RegionOptions(EncodingOptions):
    clip: Annotated[
        TableSource | None,
        Option(Kind.POLYGONS, "Boundary", "Map only the pixels inside these polygons."),
    ] = None
    mask: Annotated[
        TableSource | None,
        Option(
            Kind.POLYGONS,
            "Mask",
            "Exclude the pixels inside these polygons, or those at which this raster is not 0.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ExtrapolationOptions(OptionGroup):
    extrapolate: Annotated[
        bool,
        Option(
            Kind.FLAG,
            "Extrapolate",
            "Also predict spectra outside the training distribution, which are otherwise marked "
            "as unrecognised.",
        ),
    ] = False


@dataclass(frozen=True, kw_only=True)
class CloudMaskOptions(OptionGroup):
    cloud_mask: Annotated[
        bool,
        Option(
            Kind.FLAG,
            "Mask cloud, shadow and snow",
            "Give cloud, cloud shadow and snow classes of their own, unless the model's samples "
            "include them.",
        ),
    ] = True


@dataclass(frozen=True, kw_only=True)
class MapOptions(
    NormalizationOptions,
    CloudMaskOptions,
    OutputOptions,
    ReportOptions,
    ZoneOptions,
    RegionOptions,
    ExtrapolationOptions,
    SceneOptions,
    ClusterOptions,
):
    """All options for applying a model to scenes."""
