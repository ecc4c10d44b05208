"""The signatures of the commands that apply a model to scenes."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from hsgeo.api.signatures.shared import (
    DEFAULT_RECIPE,
    MAX_SUGGESTED_SAMPLES,
    MODEL,
    RECIPE,
    ModelSource,
    SceneSources,
    SettingsOption,
    declare_output,
)
from hsgeo.errors import OptionError
from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.execution import (
    ClusterOptions,
    DeviceOptions,
    OutputOptions,
    ReportOptions,
    SeedOptions,
)
from hsgeo.options.mapping import ExtrapolationOptions, MapOptions, RegionOptions, ZoneOptions
from hsgeo.options.samples import (
    CrsOptions,
    JoinOptions,
    LabelRasterOptions,
    LayerOptions,
    LegendOptions,
    SpectraOptions,
)
from hsgeo.options.training import ResamplingOptions, ValidationOptions
from hsgeo.options.types import PathLike, TableSource

_MAX_BREAKS = 50
_MAX_MIN_AREA_HA = 1000
_DEFAULT_COVER_BREAKS = (10, 25, 40, 60)
_SCENES_OR_SPECTRA = Option(
    Kind.SCENE,
    "Scene",
    "One or more scenes, or one table of spectra.",
    metavar="SCENE...|SPECTRA",
    multiple=True,
)
_TRAINING_GROUPS = (
    ValidationOptions,
    ResamplingOptions,
    CrsOptions,
    LabelRasterOptions,
    JoinOptions,
    LayerOptions,
)


@dataclass(frozen=True, kw_only=True)
class CoverGradeOptions(OptionGroup):
    """The limits of the five grades of total vegetation cover."""

    breaks: Annotated[
        Sequence[float],
        Option(
            Kind.NUMBER_LIST,
            "Cover breaks",
            "The four percentages of total vegetation cover between the grades. By default "
            "10,25,40,60.",
        ),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        breaks = self.breaks_percent
        is_in_range = all(0 < value < 100 for value in breaks)
        # Fractions such as 0.1 and 0.25 would grade nearly all land as not desertified.
        if len(breaks) != len(_DEFAULT_COVER_BREAKS) or not is_in_range or breaks[-1] <= 1:
            listed = ",".join(f"{value:g}" for value in self.breaks)
            raise OptionError(
                t"`breaks` must be four different percentages between 0 and 100, such as "
                t"10,25,40,60, not {listed}."
            )

    @property
    def breaks_percent(self) -> list[float]:
        return sorted(set(self.breaks) or _DEFAULT_COVER_BREAKS)


@dataclass(frozen=True)
class ClassifyOptions(
    CoverGradeOptions,
    MapOptions,
    LegendOptions,
    ValidationOptions,
    ResamplingOptions,
    SeedOptions,
    DeviceOptions,
    CrsOptions,
    LabelRasterOptions,
    JoinOptions,
    LayerOptions,
):
    """Map classes, and write their areas and a report.

    With neither a model nor samples, the classes are five grades of vegetation cover.
    """

    scene: Annotated[
        SceneSources,
        Option(Kind.SCENE, "Scene", "One or more scenes of reflectance.", multiple=True),
    ]
    _: KW_ONLY
    model: Annotated[ModelSource | None, MODEL] = None
    samples: Annotated[
        TableSource | None,
        Option(
            Kind.FEATURES,
            "Samples",
            "Labelled samples to train on: points, polygons, a table with coordinates or a label "
            "raster.",
        ),
    ] = None
    target: Annotated[
        str | None,
        Option(Kind.COLUMN, "Class field", "The samples' column of classes.", column_of="samples"),
    ] = None
    recipe: Annotated[PathLike | None, RECIPE] = None
    settings: SettingsOption = ()
    method: Annotated[
        Literal["starter", "albedo-msavi"] | None,
        Option(
            Kind.CHOICE,
            "Method without samples",
            "The method to use without a model or samples. The default, starter, gives absolute "
            "grades of vegetation cover. Those of albedo-msavi are relative to the scene.",
        ),
    ] = None
    output: Annotated[
        PathLike | None,
        declare_output(
            "Class map",
            "The GeoTIFF to write, by default SCENE_classes.tif. Several scenes become one mosaic. "
            "A directory, such as maps/, receives a map of each scene.",
        ),
    ] = None
    min_area: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Minimum mapping unit (ha)",
            "Merge each patch that is smaller than this many hectares into an adjacent class.",
            metavar="HECTARES",
            minimum=0,
            maximum=_MAX_MIN_AREA_HA,
        ),
    ] = None
    confidence: Annotated[
        bool,
        Option(Kind.FLAG, "Write confidence", "Also write the probability of each pixel's class."),
    ] = False
    suggest_samples: Annotated[
        int,
        Option(
            Kind.INTEGER,
            "Points to label",
            "Also write a stratified random sample of this many points to label.",
            minimum=0,
            maximum=MAX_SUGGESTED_SAMPLES,
        ),
    ] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(value is not None for value in (self.model, self.samples, self.method)) > 1:
            raise OptionError(t"Set only one of `model`, `samples` and `method`.")
        if self.samples is None:
            training_options = ("target", "recipe", "settings", *_TRAINING_GROUPS)
            self.refuse_options(training_options, t"It is for training, which requires `samples`.")
        if self.model is not None or self.samples is not None or self.method == "albedo-msavi":
            reason = t"It is for the grades of vegetation cover, which use no model or samples."
            self.refuse_options([CoverGradeOptions], reason)


@dataclass(frozen=True)
class CoverOptions(CoverGradeOptions, MapOptions, SpectraOptions, JoinOptions, LayerOptions):
    """Measure the fractions of green vegetation, dry vegetation and bare ground.

    It needs no samples. The input is hyperspectral surface reflectance that reaches about 2300 nm,
    or a Landsat or Sentinel-2 stack.
    """

    source: Annotated[SceneSources | TableSource, _SCENES_OR_SPECTRA]
    _: KW_ONLY
    output: Annotated[
        PathLike | None,
        declare_output(
            "Cover map",
            "For scenes, the GeoTIFF to write, by default SCENE_cover.tif, or a directory for a "
            "map of each scene. For a table, a CSV file.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class BareSoilOptions(OptionGroup):
    """The mask of surfaces other than bare soil. Defaults are those of the model's recipe."""

    bare_soil: Annotated[
        bool | None,
        Option(
            Kind.FLAG,
            "Bare soil only",
            "Mask vegetation, water and dry residue. By default as in the model's recipe.",
        ),
    ] = None
    max_ndvi: Annotated[
        float | None,
        Option(Kind.NUMBER, "Maximum NDVI of bare soil", "Mask a higher NDVI as vegetation."),
    ] = None
    max_ndwi: Annotated[
        float | None,
        Option(Kind.NUMBER, "Maximum NDWI of bare soil", "Mask a higher NDWI as water."),
    ] = None
    max_cai: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Maximum CAI of bare soil",
            "Mask a higher cellulose absorption index as dry residue.",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bare_soil is False:
            limits = ("max_ndvi", "max_ndwi", "max_cai")
            self.refuse_options(limits, t"The bare-soil mask is turned off.")


@dataclass(frozen=True)
class PredictOptions(
    BareSoilOptions, MapOptions, DeviceOptions, SpectraOptions, JoinOptions, LayerOptions
):
    """Map soil or plant contents, or predict a table of spectra, with prediction intervals."""

    source: Annotated[SceneSources | TableSource, _SCENES_OR_SPECTRA]
    _: KW_ONLY
    model: Annotated[ModelSource, MODEL]
    output: Annotated[
        PathLike | None,
        declare_output(
            "Content map",
            "For scenes, the GeoTIFF to write, by default SCENE_contents.tif, or a directory for a "
            "map of each scene. For a table, a CSV file.",
        ),
    ] = None
    target: Annotated[
        str | Sequence[str],
        Option(Kind.TEXT, "Targets", "Predict only these of the model's targets.", multiple=True),
    ] = ()
    breaks: Annotated[
        Sequence[float] | Literal["salinity"],
        Option(
            Kind.NUMBER_LIST,
            "Grade breaks",
            "The breaks between grades, such as 5,10,20, or salinity for the grades of saline "
            "soil. The grades are then also written as a class map. By default the area table "
            "uses round numbers.",
            metavar="A,B,...|salinity",
            keywords=("salinity",),
        ),
    ] = ()
    level: Annotated[
        float,
        Option(
            Kind.NUMBER,
            "Interval level",
            "The coverage probability of the prediction intervals.",
            minimum=0,
            maximum=1,
            exclusive=True,
        ),
    ] = 0.9
    force: Annotated[
        bool,
        Option(
            Kind.FLAG,
            "Map even with a model that has no skill",
            "Map even if validation shows that the model is no better than the samples' mean.",
        ),
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.breaks, str):
            if self.breaks != "salinity":
                raise OptionError(t'`breaks` must be numbers or salinity, not "{self.breaks}".')
        elif len(self.breaks) > _MAX_BREAKS or not all(map(math.isfinite, self.breaks)):
            raise OptionError(t"`breaks` accepts up to {_MAX_BREAKS} finite numbers.")


@dataclass(frozen=True)
class DemoOptions(
    OutputOptions,
    ReportOptions,
    ValidationOptions,
    SeedOptions,
    DeviceOptions,
    ZoneOptions,
    RegionOptions,
    ExtrapolationOptions,
    LegendOptions,
    ClusterOptions,
):
    """Simulate a GF-5B scene, grade its vegetation cover, then train on samples and map."""

    folder: Annotated[
        PathLike,
        Option(
            Kind.OUTPUT,
            "Output directory",
            "The directory for scene.tif, grades.tif, samples.gpkg, model.hsmodel and map.tif.",
            metavar="[DIR]",
        ),
    ] = "hsgeo-demo"
    _: KW_ONLY
    size: Annotated[
        int,
        Option(
            Kind.INTEGER,
            "Scene size",
            "The side length of the scene in pixels. A real scene has about 2000, and is 2.6 GB.",
            metavar="PIXELS",
            minimum=32,
            maximum=20_000,
        ),
    ] = 300
    recipe: Annotated[PathLike, RECIPE] = DEFAULT_RECIPE
