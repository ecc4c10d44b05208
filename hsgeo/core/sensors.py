"""Find a sensor by name or by wavelengths, and remove unreliable bands."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from hsgeo.core.bands import WAVELENGTH_TOLERANCE_NM, Bands
from hsgeo.core.sensor_table import SENSORS, Sensor
from hsgeo.errors import BandError, OptionError, suggest_choices
from hsgeo.runtime.array_types import Array, Indices, Mask

GF5B = SENSORS["gf5b"].bands

# The two deep absorptions, as they are removed from sensors that are not in the table.
WATER_VAPOR_NM = ((1350.0, 1450.0), (1800.0, 1990.0))

# With fewer bands than these, wavelengths may match a sensor's by chance.
_MIN_MULTISPECTRAL_MATCHES = 4
_MIN_HYPERSPECTRAL_MATCHES = 100

_INSTRUMENT_NAME = re.compile(r"ahsi|msi|oli2?|e?tm")
_BAND_NAME = re.compile(r"(?:^|[\W_])B(?:and)?[ _]?0?(\d{1,2}A?)(?:$|[\W_])", re.I)
# The common names of STAC and of data cubes, and the relative error with which they match a band.
_COMMON_BANDS_NM = {
    **{"coastal": 443, "blue": 480, "green": 560, "red": 660, "nir": 835, "nir08": 865},
    **{"rededge1": 705, "rededge2": 740, "rededge3": 783},
    **{"swir1": 1630, "swir16": 1630, "swir2": 2200, "swir22": 2200},
}
_MAX_CENTER_ERROR = 0.05

_MAX_IMAGER_BANDS = 500
_MIN_IMAGER_SPACING_NM = 2.4
_BLUE_LIMIT_NM = 500


def find_sensor(name: str) -> Sensor | None:
    """Return the sensor of which `name` is a spelling, if any.

    >>> find_sensor("Landsat-8 OLI").name, find_sensor("scene.tif")
    ('landsat8', None)
    """
    return SENSORS.get(_INSTRUMENT_NAME.sub("", re.sub(r"[\W_]", "", name.lower())))


def get_sensor_bands(
    sensor_name: str, band_count: int, file: str, descriptions: Sequence[str | None] = ()
) -> Bands:
    """Return the bands of a `file` of that sensor, by their `descriptions` or by `band_count`."""
    sensor = find_sensor(sensor_name)
    if sensor is None:
        hint = suggest_choices(sensor_name, SENSORS)
        raise OptionError(
            t'There is no band table for `sensor` "{sensor_name}". {hint} '
            t"For another sensor, set `wavelengths`."
        )
    if sensor.is_multispectral:
        return sensor.select_bands(_find_stack(sensor, band_count, file, descriptions))
    for bands in (sensor.bands, sensor.clean_bands):
        if len(bands) == band_count:
            return bands
    full_count, clean_count = len(sensor.bands), len(sensor.clean_bands)
    raise BandError(
        t"{file} has {band_count} bands, but {sensor.title} has {full_count}, or {clean_count} "
        t"after band removal. Set `wavelengths` instead of `sensor`."
    )


def identify_sensor(bands: Bands) -> Sensor | None:
    """Return the sensor that has all the wavelengths of `bands`, if any.

    >>> identify_sensor(get_sensor_bands("landsat9", 6, "stack.tif")).title
    'Landsat 9 OLI-2'
    """
    if bands.wavelength_nm is None:
        return None
    errors_nm = {}
    for sensor in SENSORS.values():
        is_broad = sensor.is_multispectral
        min_count = _MIN_MULTISPECTRAL_MATCHES if is_broad else _MIN_HYPERSPECTRAL_MATCHES
        if min_count <= len(bands) <= len(sensor.bands):
            errors_nm[sensor] = _compute_distances(bands, sensor).min(axis=1).max()
    nearest = min(errors_nm, key=errors_nm.__getitem__, default=None)
    return nearest if nearest and errors_nm[nearest] <= WAVELENGTH_TOLERANCE_NM else None


def has_imager_bands(bands: Bands) -> bool:
    """Return whether `bands` are those of an imaging sensor instead of a spectrometer.

    A spectrometer samples densely or has no visible range, and its spectra are distributed on a
    regular grid of whole nanometers.

    >>> has_imager_bands(Bands.from_wavelengths([485, 560, 660, 835, 1650, 2215]))
    True
    >>> has_imager_bands(Bands.from_wavelengths(np.arange(400, 2500, 10)))
    False
    """
    if identify_sensor(bands):
        return True
    if bands.wavelength_nm is None or not 2 < len(bands) <= _MAX_IMAGER_BANDS:
        return False
    steps = np.diff(np.sort(bands.axis))
    spacing_nm = np.median(steps)
    is_round_grid = np.mean(steps == spacing_nm.round()) >= 0.9
    is_visible = bands.axis.min() < _BLUE_LIMIT_NM
    return bool(is_visible and spacing_nm >= _MIN_IMAGER_SPACING_NM and not is_round_grid)


def find_response(center_nm: float, fwhm_nm: float) -> Array | None:
    """Return the published response of the band with exactly this center and width, if any.

    The rows are the wavelength in nm and the relative response.
    """
    key = _index_responses().get((center_nm, fwhm_nm))
    if key is None:
        return None
    with np.load(Path(__file__).with_name("responses.npz")) as responses:
        return responses[key].astype(float)


def select_clean_bands(bands: Bands) -> Indices:
    """Return the indices of the reliable bands, in ascending wavelength.

    Unusable bands, and bands that overlap the previous detector, are always excluded. So are those
    that a known sensor lists or, for other sensors, the water-vapor bands.

    >>> len(select_clean_bands(GF5B))
    283
    """
    index = bands.get_usable_indices()
    if sensor := identify_sensor(bands):
        index = index[sensor.clean_mask[_compute_distances(bands, sensor).argmin(axis=1)[index]]]
    elif bands.wavelength_nm is not None:
        index = index[~compute_range_mask(bands, WATER_VAPOR_NM)[index]]
    return drop_overlapping_bands(bands, index)


def drop_overlapping_bands(bands: Bands, index: Indices) -> Indices:
    """Return the elements of `index` whose wavelength exceeds that of all earlier elements."""
    axis = bands.axis[index]
    return index[axis > np.maximum.accumulate(np.r_[-np.inf, axis])[:-1]]


def compute_range_mask(bands: Bands, ranges_nm: tuple[tuple[float, float], ...]) -> Mask:
    """Return a mask of the bands in any of `ranges_nm`, including the endpoints."""
    low, high = np.sort(np.reshape(ranges_nm, (-1, 2))).T[:, :, None]
    return np.any((bands.axis >= low) & (bands.axis <= high), axis=0)


def _find_stack(
    sensor: Sensor, band_count: int, file: str, descriptions: Sequence[str | None]
) -> tuple[str, ...]:
    """Return the band names that `descriptions` contain, or else those of the usual stack."""
    names = tuple(filter(None, (_parse_band_name(sensor, text or "") for text in descriptions)))
    # Many programs describe any stack as "Band 1", "Band 2" and so on.
    is_sequence = names == tuple(f"B{number}" for number in range(1, band_count + 1))
    if len(set(names)) == band_count and not is_sequence:
        if set(names) <= set(sensor.band_names):
            return names
        unknown_names = ", ".join(name for name in names if name not in sensor.band_names)
        raise BandError(
            t"{file} has bands that are not reflectance bands of {sensor.title}: {unknown_names}. "
            t"Check `sensor`, or remove those bands."
        )
    if band_count in sensor.stacks:
        return sensor.stacks[band_count]
    stacks = "; ".join(" ".join(stack) for stack in sensor.stacks.values())
    raise BandError(
        t"{file} has {band_count} bands, which is not a usual stack of {sensor.title} ({stacks}). "
        t"Name each band like B4 in its description, or set `wavelengths` instead of `sensor`."
    )


def _parse_band_name(sensor: Sensor, description: str) -> str | None:
    """Return the band that `description` names, as in "SR_B4" or "red"."""
    if match := _BAND_NAME.search(description):
        return f"B{match[1].upper()}"
    center_nm = _COMMON_BANDS_NM.get(re.sub(r"[\W_]", "", description.lower()))
    if center_nm is None:
        return None
    errors = np.abs(sensor.bands.axis / center_nm - 1)
    return sensor.band_names[errors.argmin()] if errors.min() < _MAX_CENTER_ERROR else description


def _compute_distances(bands: Bands, sensor: Sensor) -> Array:
    return np.abs(bands.axis[:, None] - sensor.bands.axis)


@cache
def _index_responses() -> dict[tuple[float, float], str]:
    return {
        (center_nm, fwhm_nm): f"{sensor.name}/{name}"
        for sensor in SENSORS.values()
        if sensor.is_multispectral and sensor.bands.fwhm_nm is not None
        for name, center_nm, fwhm_nm in zip(
            sensor.band_names, sensor.bands.axis, sensor.bands.fwhm_nm, strict=True
        )
    }
