"""The signatures of the commands that read samples and recipes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hsgeo.api.signatures.shared import (
    DEFAULT_RECIPE,
    RECIPE,
    SceneSources,
    SettingsOption,
    declare_output,
)
from hsgeo.errors import OptionError
from hsgeo.options.declaration import Kind, Option
from hsgeo.options.execution import (
    ClusterOptions,
    DeviceOptions,
    LanguageOptions,
    OutputOptions,
    ReportOptions,
    SeedOptions,
)
from hsgeo.options.normalization import NormalizationOptions
from hsgeo.options.samples import LabelRasterOptions, LegendOptions, SampleOptions, SpectraOptions
from hsgeo.options.scenes import CorrectionOptions, SceneOptions
from hsgeo.options.training import ResamplingOptions, TaskOptions, ValidationOptions
from hsgeo.options.types import PathLike, TableSource


@dataclass(frozen=True)
class SampleSourceOptions(OutputOptions, SampleOptions, SceneOptions):
    """Samples, and the scenes from which their spectra are read."""

    samples: Annotated[
        TableSource,
        Option(
            Kind.FEATURES,
            "Samples",
            "Points, polygons, a table with coordinates or a label raster. Without `scene`, a "
            "table of spectra, or a spectrometer's file or directory.",
        ),
    ]
    _: KW_ONLY
    scene: Annotated[
        SceneSources | None,
        Option(
            Kind.SCENE,
            "Scene",
            "A scene from which to read the spectra. Where several overlap, the first is read.",
            multiple=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scene is None:
            self.refuse_options([CorrectionOptions, LabelRasterOptions], t"It requires `scene`.")
        else:
            reason = t"It is for a table of spectra, and the spectra are read from `scene`."
            self.refuse_options([SpectraOptions], reason)


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(SampleSourceOptions):
    """Write a table of the spectra at sample locations, or in a spectrometer's files."""

    output: Annotated[
        PathLike | None, declare_output("Spectra", "The CSV file to write.", required_in_cli=True)
    ] = None
    plot_by: Annotated[
        str | None,
        Option(
            Kind.COLUMN,
            "Plot spectra by class",
            "A column of classes. The mean and range of each class's spectra are plotted in an "
            "HTML page beside the table.",
            column_of="samples",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.output:
            self.refuse_options(["plot_by"], t"It requires `output`.")


@dataclass(frozen=True, kw_only=True)
class FitOptions(
    TaskOptions,
    NormalizationOptions,
    ValidationOptions,
    ResamplingOptions,
    SeedOptions,
    DeviceOptions,
    SampleSourceOptions,
    LegendOptions,
    ClusterOptions,
):
    """The options that `train` and `compare` share."""

    target: Annotated[
        str | Sequence[str],
        Option(
            Kind.COLUMN,
            "Target fields",
            "One column of classes, or one or more columns of measurements.",
            multiple=True,
            column_of="samples",
        ),
    ] = ()
    settings: SettingsOption = ()


@dataclass(frozen=True, kw_only=True)
class TrainOptions(FitOptions, ReportOptions):
    """Validate a recipe on labelled samples, then fit a model to all of them."""

    output: Annotated[
        PathLike | None,
        declare_output("Model", "The .hsmodel file to write.", required_in_cli=True),
    ] = None
    recipe: Annotated[PathLike, RECIPE] = DEFAULT_RECIPE


@dataclass(frozen=True, kw_only=True)
class CompareOptions(FitOptions):
    """Score several recipes on the same validation folds."""

    recipes: Annotated[
        PathLike | Sequence[PathLike],
        Option(
            Kind.RECIPE,
            "Recipes",
            'The recipes to compare. "table6" stands for the 24 rows of Table 6 in '
            '"Optimizing Hyperspectral Desertification Monitoring".',
            metavar="NAME|FILE",
            multiple=True,
        ),
    ]
    output: Annotated[PathLike | None, declare_output("Scores", "The CSV file to write.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.folds:
            raise OptionError(t"Recipes are compared by validation, so `folds` must be at least 2.")


@dataclass(frozen=True)
class RecipesOptions(LanguageOptions):
    """List the built-in recipes, or print one to copy and edit."""

    name: Annotated[str | None, Option(Kind.TEXT, "Recipe", "The recipe to print.")] = None
