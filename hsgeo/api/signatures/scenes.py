"""The signatures of the commands that inspect and convert scenes."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hsgeo.api.signatures.shared import RECIPE, ModelSource, SettingsOption, declare_output
from hsgeo.errors import OptionError
from hsgeo.options.declaration import Kind, Option
from hsgeo.options.execution import LanguageOptions, OutputOptions, SeedOptions
from hsgeo.options.samples import CrsOptions, JoinOptions, LayerOptions, SpectraOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import Compression, PathLike, Quantity, SceneSource, TableSource


@dataclass(frozen=True)
class InfoOptions(SceneOptions, SpectraOptions, JoinOptions, LayerOptions, LanguageOptions):
    """Describe a scene, a sample file or a model."""

    path: Annotated[PathLike, Option(Kind.FILE, "File", "The file to describe.", metavar="FILE")]


@dataclass(frozen=True)
class OpenCubeOptions(SceneOptions, LanguageOptions):
    """Open a scene as lazy, Dask-backed reflectance."""

    path: Annotated[PathLike, Option(Kind.SCENE, "Scene", "The scene to open.")]


@dataclass(frozen=True)
class DenoiseOptions(OutputOptions, SceneOptions, SeedOptions):
    """Write a scene as float32 after a recipe's preprocessing steps.

    Those are the steps before the first that selects bands or fits a model. The default recipe is
    denoise.
    """

    scene: Annotated[SceneSource, Option(Kind.SCENE, "Scene", "The scene to process.")]
    _: KW_ONLY
    output: Annotated[PathLike, declare_output("Denoised scene", "The GeoTIFF to write.")]
    recipe: Annotated[PathLike | None, RECIPE] = None
    settings: SettingsOption = ()
    model: Annotated[
        ModelSource | None,
        Option(Kind.MODEL, "Model", "Use this model's recipe, with its tuned settings."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            self.refuse_options(("recipe", "settings"), t"The recipe is that of `model`.")


@dataclass(frozen=True)
class IngestOptions(
    OutputOptions, SceneOptions, CrsOptions, SpectraOptions, JoinOptions, LayerOptions
):
    """Convert a Level-1 product to orthorectified reflectance."""

    delivery: Annotated[
        PathLike,
        Option(
            Kind.FILE,
            "Level-1 product",
            "The directory, .tar or .tar.gz of an AHSI product from GF-5, GF-5B, GF-5 01A or ZY-1 "
            "02D or 02E. Or a cube: FLAASH output with RPCs, or a laboratory imager's counts.",
        ),
    ]
    _: KW_ONLY
    output: Annotated[PathLike, declare_output("Scene", "The GeoTIFF to write.")]
    to: Annotated[
        Quantity,
        Option(
            Kind.CHOICE,
            "Convert to",
            "Surface reflectance, top-of-atmosphere reflectance, or radiance in W m-2 sr-1 um-1.",
        ),
    ] = "surface"
    empirical_line: Annotated[
        TableSource | None,
        Option(
            Kind.FEATURES,
            "Empirical line targets",
            "Fit an empirical line instead of modelling the atmosphere. The targets are points or "
            "polygons with a column of field reflectance for each wavelength.",
        ),
    ] = None
    white: Annotated[
        PathLike | None,
        Option(Kind.FILE, "White reference", "A laboratory imager's cube of a white panel."),
    ] = None
    dark: Annotated[
        PathLike | None,
        Option(Kind.FILE, "Dark reference", "A laboratory imager's cube with the lens covered."),
    ] = None
    compress: Annotated[
        Compression,
        Option(
            Kind.CHOICE,
            "Compression",
            "The compression. deflate is slower, but older programs read it.",
        ),
    ] = "zstd"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.white is None:
            self.refuse_options(["dark"], t"It requires `white`, the cube of a white panel.")
        else:
            reason = t"`white` is for a laboratory imager's cube."
            self.refuse_options(("empirical_line", "dem"), reason)
        if self.empirical_line is None:
            target_options = (CrsOptions, SpectraOptions, JoinOptions, LayerOptions)
            self.refuse_options(target_options, t"It requires `empirical_line`.")
        elif self.to != "surface":
            raise OptionError(t"`empirical_line` gives surface reflectance. Remove `to={self.to}`.")
        else:
            self.refuse_options(["average"], t"Each target has one field spectrum.")
