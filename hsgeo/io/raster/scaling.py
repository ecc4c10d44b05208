"""Resolve a scene's scale and offset from the options, its metadata and its values."""

from dataclasses import dataclass, replace

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.sensor_table import SENSORS
from hsgeo.core.sensors import identify_sensor
from hsgeo.errors import AmbiguousScaleError
from hsgeo.io.raster.calibration import BYTE_LIMIT, MAX_BRIGHTNESS, Calibration
from hsgeo.messages import Text, get_logger
from hsgeo.options.scenes import BandOptions
from hsgeo.runtime.array_types import Array, Mask

log = get_logger(__name__)

# Since processing baseline 04.00 (January 2022), Sentinel-2 adds this to its stored values.
SENTINEL2_SHIFT = 1000
LANDSAT_SCALE = 2.75e-5
LANDSAT_OFFSET = -0.2

# No surface is this dark in every band, so a scale that yields less was applied twice.
_MIN_BRIGHTNESS = 0.002
_MAX_SCENE_BRIGHTNESS = 1.2
# The bright pixels of soil and vegetation are in this range, which spans less than a factor of 10.
_LAND_BRIGHTNESS = (0.2, 0.9)
_MIN_LAND_INFRARED_RATIO = 1.5
_MIN_LAND_FRACTION = 0.1
_MIN_VEGETATION_INFRARED_RATIO = 3
# The maximum brightness at each percentile. The brightest sand seas and the densest crops are
# darker. Tables may contain stacks of leaves, which are brighter than any canopy.
_LAND_LIMITS = {50: 0.8, 98: 0.95}
_CANOPY_LIMITS = {50: 0.6, 90: 0.72}
_LEAF_LIMITS = {50: 0.7, 90: 0.85}
# Beyond this wavelength even cloud and snow are darker than a white reference.
_SHORTWAVE_NM = 1500
_SHORTWAVE_LIMITS = {95: 1.05}


@dataclass(frozen=True)
class ScalingSource:
    """The metadata fields that declare a scene's scale and offset, or "" where none does."""

    scale_field: str = ""
    offset_field: str = ""
    is_sentinel2: bool = False


@dataclass(frozen=True, eq=False)
class Scaling:
    """A `calibration` with its final scale and offset, and the origin of each."""

    calibration: Calibration
    scale_origin: Text
    offset_origin: Text
    is_reflectance: bool


def resolve_scaling(
    declared: Calibration,
    source: ScalingSource,
    stored: Array,
    bands: Bands,
    options: BandOptions,
    name: str,
) -> Scaling:
    """Apply `options` to `declared`, and infer the rest from `stored`, as ``(pixel, band)``.

    `stored` has NaN for missing values. Raise `AmbiguousScaleError` unless one result is plausible.
    """
    if has_sentinel2_wavelengths(bands) and not source.scale_field and not declared.offset.any():
        source = replace(source, offset_field="", is_sentinel2=True)
    offset, offset_origin = _resolve_offset(
        declared, source, stored[:, bands.usable], options, name
    )
    # Reflectance offsets are fractions, so an offset of 1 or more is in stored units.
    is_stored_offset = np.abs(offset).max() >= 1
    brightness = _measure_brightness(stored * declared.scale + declared.offset, bands)
    field = source.scale_field
    is_applied_twice = (
        brightness < _MIN_BRIGHTNESS
        and declared.scale.max() < 1
        and _measure_brightness(stored, bands) <= MAX_BRIGHTNESS
        and np.any(stored % 1 > 0)
    )
    scale: Array | float
    if options.scale:
        scale, scale_origin = min(options.scale, 1 / options.scale), t"set by `scale`"
    elif field and is_applied_twice:
        log.warning(t"{name} already contains reflectance, so its {field} is ignored.")
        scale, scale_origin = 1.0, t"1, since the values contradict {field}"
        if options.offset is None:
            offset, offset_origin = offset * 0, t"none"
    elif field:
        scale, scale_origin = declared.scale, t"declared by {field}"
        if brightness > MAX_BRIGHTNESS:
            log.warning(
                t"With its {field}, {name} has values of {brightness:.3g}, which is radiance or "
                t"counts. If the stored values are reflectance, set `scale`."
            )
    else:
        scale = infer_scale(stored + offset * is_stored_offset, bands, name, is_scene=True)
        scale_origin = t"inferred from the values"
    if is_stored_offset and (options.offset is not None or scale is not declared.scale):
        offset = offset * scale / (1 if options.offset is not None else declared.scale)
    calibration = replace(declared, scale=np.full(len(bands), scale), offset=offset)
    brightness = _measure_brightness(stored * calibration.scale + offset, bands)
    return Scaling(calibration, scale_origin, offset_origin, brightness <= MAX_BRIGHTNESS)


def _resolve_offset(
    declared: Calibration, source: ScalingSource, stored: Array, options: BandOptions, name: str
) -> tuple[Array, Text]:
    if options.offset is not None:
        return np.full(len(declared.offset), float(options.offset)), t"set by `offset`"
    field = source.offset_field
    if not declared.offset.any() and (offset := infer_landsat_offset(options.scale, stored)):
        return np.full(len(declared.offset), offset), t"that of Landsat Collection 2"
    if source.is_sentinel2:
        # Some providers subtract the shift, and keep the tags.
        if field and _is_unshifted(stored):
            log.warning(t"The values of {name} include no offset, so its {field} is ignored.")
            return declared.offset * 0, t"none, since the values contradict {field}"
        if not field and not source.scale_field:
            refuse_possible_shift(stored, name)
    is_declared = field and declared.offset.any()
    return declared.offset, t"declared by {field}" if is_declared else t"none"


def has_sentinel2_wavelengths(bands: Bands) -> bool:
    return identify_sensor(bands) is SENSORS["sentinel2"]


def refuse_possible_shift(stored: Array, name: str) -> None:
    """Refuse Sentinel-2 values that may include `SENTINEL2_SHIFT`."""
    if np.nanpercentile(stored, 1) > 0.9 * SENTINEL2_SHIFT and not _is_unshifted(stored):
        raise AmbiguousScaleError(
            t"{name} has Sentinel-2 bands, and declares no offset. Products processed since "
            t"25 January 2022 (baseline 04.00) need `offset=-0.1`. For earlier products, and "
            t"for the harmonized collections of Earth Engine, set `offset=0`."
        )


def _is_unshifted(stored: Array) -> bool:
    """Return whether many pixels are below `SENTINEL2_SHIFT`, as shifted values rarely are."""
    return bool(np.mean(np.fmin.reduce(stored, axis=1) < 0.7 * SENTINEL2_SHIFT) > 0.05)


def infer_landsat_offset(scale: float | None, stored: Array) -> float:
    """Return Landsat's offset if a user's `scale` is Landsat's and `stored` includes it, else 0."""
    is_landsat = scale and np.isclose(min(scale, 1 / scale), LANDSAT_SCALE, rtol=1e-3, atol=0)
    # Corrected water may be slightly negative.
    is_offset = is_landsat and np.nanpercentile(stored, 5) * LANDSAT_SCALE > -0.8 * LANDSAT_OFFSET
    return LANDSAT_OFFSET if is_offset else 0.0


def infer_scale(stored: Array, bands: Bands, name: str, *, is_scene: bool) -> float:
    """Return the only usual scale for which `stored` is plausible reflectance."""
    brightness = _measure_brightness(stored, bands)
    if brightness <= MAX_BRIGHTNESS:
        return 1.0
    factor = _find_plausible_factor(stored, bands, is_scene)
    if factor is None:
        raise AmbiguousScaleError(
            t"{name} declares no scale, and its bright spectra have values of {brightness:.0f}, "
            t"which do not identify one. Set `scale` to the stored value of 100% reflectance, "
            t"such as 255, 1000 or 10000. Landsat Collection 2 needs `scale=0.0000275` and "
            t"`offset=-0.2`. For radiance or counts, any scale serves if all scenes have the same."
        )
    _require_possible_brightness(stored / factor, bands, factor, name, is_scene)
    if factor == 100:
        log.warning(
            t"{name} declares no scale and its values reach {brightness:.0f}, so they are read as "
            t"percent. Set `scale` if that is wrong."
        )
    else:
        log.warning(
            t"{name} declares no scale and its values reach {brightness:.0f}, so they are read as "
            t"reflectance x {factor}. Set `scale` if that is wrong."
        )
    return 1 / factor


def _find_plausible_factor(stored: Array, bands: Bands, is_scene: bool) -> int | None:
    brightness = _measure_brightness(stored, bands)
    if brightness > 1000 * _MAX_SCENE_BRIGHTNESS:
        # Clouds may exceed the limit, but not most of a scene. Landsat stores zero as 7273.
        typical_brightness = _measure_brightness(stored, bands, percentile=50)
        is_offset = np.nanpercentile(stored[:, bands.usable], 1) > 7000 and brightness > 12_000
        return None if is_offset or typical_brightness > 10_000 * _MAX_SCENE_BRIGHTNESS else 10_000
    low, high = _LAND_BRIGHTNESS
    values = stored[:, bands.usable]
    if brightness <= 100 * _MAX_SCENE_BRIGHTNESS and np.any(values % 1 > 0):
        # Spectrometers write percent. In a scene it is as rare as 8-bit values that were resampled.
        return None if is_scene and brightness >= low * BYTE_LIMIT else 100
    if np.nanpercentile(values, 99) <= BYTE_LIMIT:
        return None  # 8-bit values, in any data type
    # Water at one scale is as bright as land at the next, so the spectra must show land.
    has_land = _find_land(stored, bands).mean() > _MIN_LAND_FRACTION
    return 1000 if has_land and low <= brightness / 1000 <= high else None


def _require_possible_brightness(
    spectra: Array, bands: Bands, factor: int, name: str, is_scene: bool
) -> None:
    """Refuse `spectra` that are brighter than their type of surface can be."""
    land_mask = _find_land(spectra, bands)
    red, near_infrared = (_average_bands(spectra, bands, *nm) for nm in ((640, 690), (760, 900)))
    vegetation_mask = land_mask & (near_infrared > _MIN_VEGETATION_INFRARED_RATIO * red)
    checks = [
        (spectra[land_mask], bands, _LAND_LIMITS),
        (spectra[vegetation_mask], bands, _CANOPY_LIMITS if is_scene else _LEAF_LIMITS),
    ]
    shortwave = bands.mark_unusable(bands.axis < _SHORTWAVE_NM)
    if bands.wavelength_nm is not None and shortwave.usable.any():
        checks.append((spectra, shortwave, _SHORTWAVE_LIMITS))
    for subset, subset_bands, limits in checks:
        if len(subset) <= _MIN_LAND_FRACTION * len(spectra):
            continue
        for percentile, limit in limits.items():
            if (brightness := _measure_brightness(subset, subset_bands, percentile)) > limit:
                raise AmbiguousScaleError(
                    t"{name} declares no scale. With a scale of {factor}, its soil or vegetation "
                    t"would reflect {brightness:.0%}, which is too bright. Set `scale` to the "
                    t"stored value of 100% reflectance, such as 255 or 20000."
                )


def _find_land(spectra: Array, bands: Bands) -> Mask:
    """Return the mask of the pixels that are brighter in the infrared than in blue and green."""
    visible, infrared = (_average_bands(spectra, bands, *nm) for nm in ((0, 580), (840, 1750)))
    is_bright = infrared > 0.3 * _measure_brightness(spectra, bands)
    return is_bright & (infrared > _MIN_LAND_INFRARED_RATIO * visible)


def _average_bands(spectra: Array, bands: Bands, min_nm: float, max_nm: float) -> Array:
    """Return each pixel's mean between two wavelengths, or NaN if no band is known to be there."""
    band_mask = bands.usable & (bands.axis > min_nm) & (bands.axis < max_nm)
    if bands.wavelength_nm is None or not band_mask.any():
        return np.full(len(spectra), np.nan)
    return np.nan_to_num(spectra[:, band_mask]).mean(axis=1)


def _measure_brightness(spectra: Array, bands: Bands, percentile: float = 95) -> float:
    """Return a `percentile` over pixels of their bright bands, ignoring a few outlying bands."""
    values = np.sort(np.nan_to_num(spectra[:, bands.usable]), axis=1)
    valid_count = np.isfinite(spectra[:, bands.usable]).sum(axis=1)
    bright_values = values[np.arange(len(values)), -1 - valid_count // 10]
    return float(np.percentile(bright_values, percentile))
