"""Options for reading scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.execution import ExecutionOptions
from hsgeo.options.types import PathLike

DEFAULT_AEROSOL = 0.15
# The range of the atmospheric look-up tables.
MAX_AEROSOL = 1.0
MAX_WATER_VAPOUR_CM = 6.0


@dataclass(frozen=True, kw_only=True)
class BandOptions(OptionGroup):
    """The wavelengths and calibration of a scene or table, overriding those that it declares."""

    sensor: Annotated[
        str | None,
        Option(
            Kind.TEXT,
            "Sensor",
            "Take the wavelengths from this sensor's band table: gf5b, landsat5, landsat7, "
            "landsat8, landsat9 or sentinel2. Six bands are blue, green, red, NIR, SWIR 1, SWIR 2.",
        ),
    ] = None
    wavelengths: Annotated[
        PathLike | Sequence[float] | None,
        Option(
            Kind.FILE,
            "Wavelength file",
            "Band centres in nm or micrometres, with their widths as an optional second column.",
        ),
    ] = None
    scale: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Reflectance scale",
            "The factor from stored values to reflectance. 0.0001 and 10000 are equivalent.",
            minimum=0,
            exclusive=True,
        ),
    ] = None
    offset: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Reflectance offset",
            "The reflectance added after scaling, such as -0.1 for Sentinel-2 since 2022. A "
            "magnitude of 1 or more is in stored units, so -1000 is equivalent there.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class CorrectionOptions(OptionGroup):
    """Options that only some readers use. Each is refused unless a scene of the run uses it."""

    dem: Annotated[
        PathLike | None,
        Option(
            Kind.RASTER,
            "Elevation model",
            "Heights in metres, for orthorectifying a scene that has RPCs and no map grid.",
        ),
    ] = None
    aerosol: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Aerosol optical depth",
            "The aerosol optical depth at 550 nm of a Level-1 product. By default 0.15 at sea "
            "level, halved for every 1400 m of elevation.",
            metavar="DEPTH",
            minimum=0,
            maximum=MAX_AEROSOL,
        ),
    ] = None
    water_vapour: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Water vapour in cm",
            "The column water vapour of a Level-1 product. By default it is retrieved.",
            metavar="CM",
            minimum=0,
            maximum=MAX_WATER_VAPOUR_CM,
        ),
    ] = None
    vnir_radcal: Annotated[
        PathLike | None,
        Option(
            Kind.FILE, "VNIR gain table", "The VNIR RadCal file, if a Level-1 product lacks it."
        ),
    ] = None
    swir_radcal: Annotated[
        PathLike | None,
        Option(
            Kind.FILE, "SWIR gain table", "The SWIR RadCal file, if a Level-1 product lacks it."
        ),
    ] = None
    quality_mask: Annotated[
        bool,
        Option(
            Kind.FLAG,
            "Apply the product's cloud mask",
            "Treat as nodata the pixels that a product's own layers flag as cloud, cloud shadow "
            "or invalid.",
        ),
    ] = True
    variable: Annotated[
        str | None,
        Option(Kind.TEXT, "Variable", "The cube to read from a NetCDF, HDF5, Zarr or MATLAB file."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class SceneOptions(BandOptions, CorrectionOptions, ExecutionOptions):
    """All options of a scene reader."""
