"""The sensors whose bands are known, for files that do not declare them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.runtime.array_types import Indices, Mask


@dataclass(frozen=True)
class SensorDetector:
    """The band `numbers` of one detector, and those in `overlap` with the previous detector."""

    name: str
    numbers: range
    overlap: range = range(0)


@dataclass(frozen=True, eq=False)
class Sensor:
    """An imaging sensor. Band numbers are positions in `bands`, from 1.

    Attributes
    ----------
    name, title
        The value of the option `sensor`, and the name in reports.
    excluded_numbers
        The bands that do not measure the surface reliably.
    band_names
        The provider's name of each band of a multispectral sensor.
    stacks
        The band names, in order, of the usual stack with each band count.
    """

    name: str
    title: str
    bands: Bands
    excluded_numbers: tuple[int, ...] = ()
    detectors: tuple[SensorDetector, ...] = ()
    band_names: tuple[str, ...] = ()
    stacks: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_multispectral(self) -> bool:
        return bool(self.band_names)

    @property
    def clean_mask(self) -> Mask:
        """True for the bands that are neither excluded nor in a detector overlap."""
        overlaps = [number for detector in self.detectors for number in detector.overlap]
        return ~np.isin(self.bands.number, [*self.excluded_numbers, *overlaps])

    @property
    def clean_bands(self) -> Bands:
        return self.bands.select_bands(np.flatnonzero(self.clean_mask))

    def select_bands(self, band_names: tuple[str, ...]) -> Bands:
        """Return the bands of a stack that contains `band_names`, in that order."""
        bands = self.bands.select_bands(self.get_band_indices(band_names))
        return Bands.from_wavelengths(bands.axis, bands.fwhm_nm)

    def get_band_indices(self, band_names: tuple[str, ...]) -> Indices:
        """Return the index in `bands` of each of `band_names`."""
        return np.array([self.band_names.index(name) for name in band_names])


def _define_multispectral_sensor(
    name: str,
    title: str,
    bands_nm: Mapping[str, tuple[float, float]],
    stacks: tuple[str, ...] = (),
    excluded_names: tuple[str, ...] = (),
) -> Sensor:
    """Define a sensor by each band's center and FWHM. All bands in order are always a stack."""
    band_names = tuple(bands_nm)
    stack_names = [*(tuple(stack.split()) for stack in stacks), band_names]
    return Sensor(
        name=name,
        title=title,
        bands=Bands.from_wavelengths(*zip(*bands_nm.values(), strict=True)),
        excluded_numbers=tuple(band_names.index(band) + 1 for band in excluded_names),
        band_names=band_names,
        stacks={len(names): names for names in stack_names},
    )


# Both detectors are evenly spaced. The overlap and the exclusions, for water vapor and weak signal,
# are those of section 2.2 of the desertification paper.
_GF5B = Sensor(
    name="gf5b",
    title="GF-5B AHSI",
    bands=Bands.from_wavelengths(
        np.r_[np.linspace(387.0453, 1024.153, 150), np.linspace(1009.0, 2515.577, 180)].round(4),
        np.r_[np.full(150, 4.33), np.full(180, 8.546)],
    ),
    excluded_numbers=tuple(np.r_[192:204, 246:268, 314:317, 325:331].tolist()),
    detectors=(
        SensorDetector("VNIR", range(1, 151)),
        SensorDetector("SWIR", range(151, 331), overlap=range(151, 155)),
    ),
)

# The centers and widths below are those of responses.npz, as tools/make_responses.py prints them.
_LANDSAT5 = _define_multispectral_sensor(
    "landsat5",
    "Landsat 5 TM",
    {
        "B1": (486.3, 65),
        "B2": (570.6, 81),
        "B3": (660.6, 67),
        "B4": (838.1, 128),
        "B5": (1677.2, 217),
        "B7": (2217.3, 252),
    },
)
_LANDSAT7 = _define_multispectral_sensor(
    "landsat7",
    "Landsat 7 ETM+",
    {
        "B1": (478.7, 72),
        "B2": (561.0, 81),
        "B3": (661.4, 62),
        "B4": (834.6, 127),
        "B5": (1650.2, 201),
        "B7": (2208.1, 281),
    },
)
_LANDSAT8 = _define_multispectral_sensor(
    "landsat8",
    "Landsat 8 OLI",
    {
        "B1": (443.0, 16),
        "B2": (482.6, 60),
        "B3": (561.3, 58),
        "B4": (654.6, 38),
        "B5": (864.6, 28),
        "B6": (1609.1, 85),
        "B7": (2201.3, 187),
    },
    stacks=("B2 B3 B4 B5 B6 B7",),
)
_LANDSAT9 = _define_multispectral_sensor(
    "landsat9",
    "Landsat 9 OLI-2",
    {
        "B1": (442.8, 15),
        "B2": (482.3, 60),
        "B3": (560.9, 57),
        "B4": (654.3, 37),
        "B5": (864.6, 28),
        "B6": (1608.4, 86),
        "B7": (2201.1, 189),
    },
    stacks=("B2 B3 B4 B5 B6 B7",),
)
# Sentinel-2A's responses stand for all three satellites, so that one model applies to them all.
_SENTINEL2 = _define_multispectral_sensor(
    "sentinel2",
    "Sentinel-2 MSI",
    {
        "B1": (442.7, 20),
        "B2": (492.4, 65),
        "B3": (559.8, 35),
        "B4": (664.6, 30),
        "B5": (704.1, 14),
        "B6": (740.5, 14),
        "B7": (782.8, 19),
        "B8": (832.8, 105),
        "B8A": (864.7, 20),
        "B9": (945.1, 19),
        "B10": (1373.5, 30),
        "B11": (1613.7, 90),
        "B12": (2202.4, 174),
    },
    stacks=(
        "B2 B3 B4 B8 B11 B12",
        "B2 B3 B4 B5 B6 B7 B8 B8A B11 B12",
        "B1 B2 B3 B4 B5 B6 B7 B8 B8A B9 B11 B12",
    ),
    excluded_names=("B9", "B10"),  # they measure water vapor and cirrus
)

SENSORS = {
    sensor.name: sensor
    for sensor in (_GF5B, _LANDSAT5, _LANDSAT7, _LANDSAT8, _LANDSAT9, _SENTINEL2)
}
